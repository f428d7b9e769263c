"""The settings that only nodes have, and the parameters of each node."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches

from roadseg_ros.geometry.settings import GroundSettings
from roadseg_ros.settings import (
    AdaptSettings,
    Group,
    SegmentSettings,
    ViewSettings,
    describe,
    setting,
)


@dataclass(frozen=True)
class NodeSettings(Group):
    """What both nodes have."""

    model: str = setting(
        "general", "A bundled model's name or a model file; the same on both nodes"
    )
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager")
    diagnostics_period: float = setting(1.0, "Seconds between two diagnostics", 0.05, 5.0)


@dataclass(frozen=True)
class CameraSettings(Group):
    """How frames reach the segmenter."""

    image_transport: str = setting(
        "auto",
        "Read the image topic, its /compressed form, or whichever is published (raw first)",
        choices=("auto", "raw", "compressed"),
        live=True,
    )
    stale_after: float = setting(
        2.0, "Seconds without a new frame or pose before all is unknown", 0.1, 3600.0, live=True
    )


@dataclass(frozen=True)
class StateSettings(Group):
    """How the adapter shares its computer and its disk."""

    niceness: int = setting(10, "How far learning yields the CPU to other work", 0, 19)
    persist: bool = setting(True, "Save the state and resume it; never done under use_sim_time")
    state_dir: str = setting("", "Folder for state and snapshots; empty is $ROS_HOME/roadseg_ros")
    save_period: float = setting(
        300.0, "Least seconds between two saves, which spares flash memory", 0.0, 86400.0, live=True
    )


# The segmenter picks the keyframes, so their rate is its parameter.
_ADAPT = {spec.name: spec for spec in describe(AdaptSettings)}
_KEYFRAME_RATE = replace(_ADAPT.pop("keyframe_rate"), live=True)

SHARED = describe(NodeSettings)
SEGMENTER = [
    *describe(CameraSettings),
    *describe(ViewSettings),
    *describe(SegmentSettings),
    _KEYFRAME_RATE,
    *describe(GroundSettings),
]
ADAPTER = [*(replace(spec, live=False) for spec in _ADAPT.values()), *describe(StateSettings)]
BY_NAME = {spec.name: spec for spec in SHARED + SEGMENTER + ADAPTER}


def find_typos(names: Iterable[str], known: Collection[str]) -> list[str]:
    """A sentence for each of `names` that is nearly one of `known`."""
    typos = []
    for name in names:
        # A whole word more or less is no slip: frame_rate is not keyframe_rate.
        alike = [other for other in known if abs(len(other) - len(name)) <= 2]
        # In a short name, two swapped letters are too much for difflib.
        swapped = [other for other in alike if sorted(other) == sorted(name.lower())]
        close = swapped or get_close_matches(name.lower(), alike, 1, 0.8)
        if close and name not in known:
            typos.append(f"there is no parameter {name}: did you mean {close[0]}?")
    return typos
