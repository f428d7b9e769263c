"""Settings as ROS parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from roadseg_ros.errors import InputError
from roadseg_ros.nodes import settings
from roadseg_ros.settings import Group, Spec, describe

AnyGroup = TypeVar("AnyGroup", bound=Group)


def declare(node: Node, spec: Spec) -> Any:
    """Declare one parameter and return the value that it starts with."""
    # Typed by `Spec.check`, which unlike rclpy takes 0 for 0.0.
    descriptor = ParameterDescriptor(description=spec.description, dynamic_typing=True)
    if spec.choices is not None:
        descriptor.additional_constraints = "One of " + ", ".join(map(str, spec.choices))
    if spec.low is not None and spec.high is not None:
        if isinstance(spec.default, int):
            descriptor.integer_range = [
                IntegerRange(from_value=spec.low, to_value=spec.high, step=1)
            ]
        else:
            low, high = float(spec.low), float(spec.high)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    try:
        value = node.declare_parameter(spec.name, spec.default, descriptor).value
    except ParameterException as error:
        raise InputError(str(error)) from error
    spec.check(value)
    return value


def undeclared(node: Node) -> list[str]:
    """The names that the node was started with and does not know. Raises InputError for a typo.

    Any other name may be meant for someone else: a `/**` section reaches all of a robot's nodes.
    """
    known = [*node.get_parameters_by_prefix(""), *settings.BY_NAME]
    # rclpy has no public way to these.
    names = sorted(name for name in node._parameter_overrides if name not in known)
    if typos := settings.find_typos(names, known):
        raise InputError("; ".join(typos))
    return names


def read(group: type[AnyGroup], values: Mapping[str, Any]) -> AnyGroup:
    """The group with those of `values` that belong to it."""
    return group(**{s.name: values[s.name] for s in describe(group) if s.name in values})
