"""What both nodes share: a lifecycle, checked parameters, throttled warnings and diagnostics."""

from __future__ import annotations

import re
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher, PublisherEventCallbacks
from rclpy.qos import QoSProfile

from roadseg_ros import topic_names
from roadseg_ros.errors import InputError
from roadseg_ros.nodes import settings
from roadseg_ros.nodes.support import parameters, topics
from roadseg_ros.settings import Spec

_REPEAT_AFTER = 30.0  # Seconds for which the same warning is not logged again.


@dataclass
class Report:
    """One node's diagnostics. With neither errors nor warnings, all is well."""

    values: dict[str, Any] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class ManagedNode(LifecycleNode):
    """Subclasses fill in the methods from `configure` to `report`."""

    def __init__(self, name: str, specs: list[Spec]) -> None:
        super().__init__(name)
        self._specs = {spec.name: spec for spec in settings.SHARED + specs}
        try:
            self.values = {key: parameters.declare(self, s) for key, s in self._specs.items()}
            self._ignored = parameters.undeclared(self)
        except InputError:
            self.destroy_node()
            raise
        self.state = "unconfigured"
        self._failure = ""
        self._fault, self._fault_shown_until = "", 0.0
        self._calls: deque[Callable[[], Any]] = deque()
        self._warned: dict[str, float] = {}
        if self._ignored:
            self.warn(f"ignoring unknown parameters: {', '.join(self._ignored)}")
        self._diagnostics = self.create_publisher(DiagnosticArray, topic_names.DIAGNOSTICS, 10)
        self.add_on_set_parameters_callback(self._on_parameters)
        # A steady clock, because simulated time may be paused or never arrive.
        self._timer = self.create_timer(
            self.values["diagnostics_period"],
            self._diagnose,
            clock=Clock(clock_type=ClockType.STEADY_TIME),
        )

    def configure(self) -> None:
        """Load what `self.values` names, or raise InputError."""

    def activate(self) -> None:
        """Start to listen."""

    def deactivate(self) -> None:
        """Stop listening."""

    def cleanup(self) -> None:
        """Let go of what `configure` loaded."""

    def retune(self, values: dict[str, Any]) -> None:
        """Take on changed live parameters, or raise InputError and change nothing."""

    def report(self) -> Report:
        """Look after the active node, once a diagnostics period, and say how it is."""
        return Report()

    def start(self) -> None:
        if self.values["autostart"]:
            if self.trigger_configure() != TransitionCallbackReturn.SUCCESS:
                raise InputError(f"{self.get_name()} cannot start: {self._failure}")
            self.trigger_activate()

    def close(self) -> None:
        """Go back to the unconfigured state from any other."""
        if self.state == "active":
            self.deactivate()
        if self.state != "unconfigured":
            self.cleanup()
        self.state = "unconfigured"

    def advertise(self, kind: type, topic: str, qos: QoSProfile = topics.RELIABLE) -> Publisher:
        """A publisher that works while the node is active."""
        # The executor would poll the default event handlers twice for every frame.
        no_events = PublisherEventCallbacks(use_default_callbacks=False)
        return self.create_lifecycle_publisher(kind, topic, qos, event_callbacks=no_events)

    @property
    def diagnostics_wanted(self) -> bool:
        return bool(self._diagnostics.get_subscription_count())

    def call_soon(self, function: Callable[..., Any], *arguments: Any) -> None:
        """From any thread: have the executor's thread make a call, after earlier ones."""
        if self.executor is not None:
            # rclpy runs its tasks newest first, so each task makes the oldest call.
            self._calls.append(partial(function, *arguments))
            self.executor.create_task(lambda: self._calls.popleft()())

    def complain(self, error: Exception) -> None:
        """From any thread: log a fault that the node outlives, and show it in the diagnostics."""
        self._fault = f"unexpected {type(error).__name__}: {error}"
        self._fault_shown_until = time.monotonic() + _REPEAT_AFTER
        self.warn("".join(traceback.format_exception(error)))

    def destroy_node(self) -> None:
        super().destroy_node()
        # rclpy leaves this to the garbage collector. It keeps the DDS participant alive, whose
        # shared memory would outlive the process.
        self._state_machine.destroy_when_not_in_use()

    def warn(self, message: str) -> None:
        """Log a warning, unless one that differs only in its numbers was logged lately."""
        now, kind = time.monotonic(), re.sub(r"\d+", "", message)
        recent = {k: t for k, t in self._warned.copy().items() if now - t < _REPEAT_AFTER}
        if kind not in recent and len(recent) < 20:
            self._warned = {**recent, kind: now}
            self.get_logger().warning(message)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            with self._showing_progress():
                self.configure()
        except Exception as error:  # rclpy would swallow it without a word.
            expected = isinstance(error, (InputError, OSError))
            self._failure = str(error) if expected else traceback.format_exc()
            self.get_logger().error(self._failure)
            return TransitionCallbackReturn.FAILURE
        self.state, self._failure = "inactive", ""
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        result = super().on_activate(state)
        self.activate()
        self.state = "active"
        return result

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.deactivate()
        self.state = "inactive"
        return super().on_deactivate(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.close()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    @contextmanager
    def _showing_progress(self) -> Iterator[None]:
        done, start = threading.Event(), time.monotonic()

        def show() -> None:
            while not done.wait(4):
                self.get_logger().info(
                    f"still starting after {time.monotonic() - start:.0f} s: "
                    "a first start compiles the kernels, and later ones reuse them"
                )

        threading.Thread(target=show, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        changed = {p.name: p.value for p in changes if p.name in self._specs}
        try:
            for name, value in changed.items():
                self._specs[name].check(value)
                fixed = self.state != "unconfigured" and not self._specs[name].live
                if fixed and value != self.values[name]:
                    raise InputError(f"{name} can only change while the node is unconfigured")
            if self.state != "unconfigured":
                self.retune({**self.values, **changed})
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        except Exception as error:  # No value may end a running node.
            self.complain(error)
            return SetParametersResult(successful=False, reason=self._fault)
        self.values.update(changed)
        self._timer.timer_period_ns = int(self.values["diagnostics_period"] * 1e9)
        return SetParametersResult(successful=True)

    def _diagnose(self) -> None:
        if self.state == "active":
            report = self.report()
        else:
            report = Report(errors=[self._failure] if self._failure else [], warnings=[self.state])
        if time.monotonic() < self._fault_shown_until:
            report.errors.append(self._fault)
        if self._ignored:
            report.values["parameters_ignored"] = ", ".join(self._ignored)
        status = DiagnosticStatus(
            name=f"{self.get_namespace().rstrip('/')}/{self.get_name()}",
            hardware_id=self.get_namespace(),
            level=DiagnosticStatus.WARN if report.warnings else DiagnosticStatus.OK,
            message="; ".join(report.errors + report.warnings) or "ok",
            values=[
                KeyValue(key=key, value=f"{value:.2f}" if isinstance(value, float) else str(value))
                for key, value in {"state": self.state, **report.values}.items()
            ],
        )
        if report.errors:
            status.level = DiagnosticStatus.ERROR
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)
