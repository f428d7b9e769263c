"""Every setting of the core, declared once.

ROS parameters, command-line options and the reference tables derive from `describe`.
"""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

from roadseg_ros.errors import InputError
from roadseg_ros.support.registry import FEATURE_SETS, LEARNERS

MAX_TREES = 4096
MAX_DEPTH = 30
USEFUL_THREADS = 2  # One draws the labels at full size, and the other the confidence.
_TEACHER_MODEL = ("facebook/dinov2-small", "The teacher's name on Hugging Face, or its folder")


@dataclass(frozen=True)
class Spec:
    """One setting. `live` ones may change while a node runs."""

    name: str
    default: Any
    description: str
    low: float | None = None
    high: float | None = None
    choices: tuple[Any, ...] | None = None
    live: bool = False

    def check(self, value: Any) -> None:
        """Raise InputError unless `value` has the default's type and is in range."""
        kind = type(self.default)
        if type(value) is not kind and not (kind is float and type(value) is int):
            raise InputError(f"{self.name} must be of type {kind.__name__}, not {value!r}")
        if self.choices is not None and value not in self.choices:
            allowed = ", ".join(map(str, self.choices))
            raise InputError(f"{self.name} must be one of {allowed}, not {value!r}")
        if self.low is not None and not self.low <= value <= self.high:
            raise InputError(f"{self.name} must be from {self.low} to {self.high}, not {value!r}")


def setting(default: Any, description: str, *limits: float, **options: Any) -> Any:
    """Declare a field of a `Group`; the arguments are those of `Spec`."""
    return field(default=default, metadata={"spec": (description, *limits), "options": options})


def describe(group: type[Group]) -> list[Spec]:
    """The settings of a group, in order of declaration."""
    return [
        Spec(f.name, f.default, *f.metadata["spec"], **f.metadata["options"]) for f in fields(group)
    ]


@dataclass(frozen=True)
class Group:
    """Settings that belong together. A bad value is refused, never repaired."""

    def __post_init__(self) -> None:
        for spec in describe(type(self)):
            spec.check(getattr(self, spec.name))


@dataclass(frozen=True)
class ViewSettings(Group):
    """How the camera is mounted, and which part of its picture shows the scene."""

    rotation: int = setting(
        0, "Clockwise degrees that turn the picture upright", choices=(0, 90, 180, 270), live=True
    )
    crop_top: float = setting(0.0, "Share of the upright picture to ignore", 0.0, 0.9, live=True)
    crop_bottom: float = setting(0.0, "The same at the bottom, for a bonnet", 0.0, 0.9, live=True)
    crop_left: float = setting(0.0, "The same on the left", 0.0, 0.9, live=True)
    crop_right: float = setting(0.0, "The same on the right", 0.0, 0.9, live=True)
    mask: str = setting(
        "", "Image file, oriented as the camera's frames, black where to ignore them", live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.crop_top + self.crop_bottom, self.crop_left + self.crop_right) > 0.9:
            raise InputError("opposite crops must add up to at most 0.9")


@dataclass(frozen=True)
class MountSettings(Group):
    """Where the camera sits on the vehicle, for those without TF, and the names of TF's frames."""

    camera_height: float = setting(
        0.0, "Metres from the ground to the lens; 0 takes the mount from TF", 0.0, 50.0, live=True
    )
    camera_pitch: float = setting(
        0.0, "Degrees by which the camera looks below the horizon", -45.0, 90.0, live=True
    )
    camera_yaw: float = setting(
        0.0, "Degrees by which it looks left of grid_frame's x axis", -180.0, 180.0, live=True
    )
    camera_x: float = setting(0.0, "Metres ahead of grid_frame's origin", -50.0, 50.0, live=True)
    camera_y: float = setting(0.0, "Metres left of grid_frame's origin", -50.0, 50.0, live=True)
    grid_frame: str = setting("base_footprint", "A frame whose xy plane is the ground", live=True)
    odom_frame: str = setting("odom", "The frame in which the vehicle moves smoothly", live=True)


@dataclass(frozen=True)
class SegmentSettings(Group):
    """How a frame is labelled."""

    refine: str = setting(
        "edge",
        "Refinement: fast edge-aware smoothing, the dense CRF (needs the crf extra) or none",
        choices=("edge", "crf", "none"),
        live=True,
    )
    threads: int = setting(
        1, f"Threads that work on one frame; at most {USEFUL_THREADS} are used", 1, 16
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threads > USEFUL_THREADS:
            logging.getLogger(__name__).warning(
                "threads is %d, but only %d can work on one frame", self.threads, USEFUL_THREADS
            )


@dataclass(frozen=True)
class AdaptSettings(Group):
    """How the model learns from unlabelled frames."""

    adapt: str = setting("bayes", "Update rule", choices=("none", "naive", "prior", "bayes"))
    batch: int = setting(10, "Keyframes in one update", 1, 100)
    particles: int = setting(16, "Particles of the Bayesian update", 1, 64)
    paper: bool = setting(False, "Run the Bayesian update as in the paper, with 5 particles")
    keyframe_rate: float = setting(2.0, "Keyframes a second, of a camera or video", 0.01, 30.0)
    seed: int = setting(0, "Seed that makes a run repeatable", 0, 2**31 - 1)
    track_width: float = setting(
        0.3, "Metres of ground, across, that the vehicle is sure to roll over", 0.05, 5.0
    )
    teacher: bool = setting(False, "Let DINOv2 guide the update (needs the teacher extra)")
    teacher_model: str = setting(
        _TEACHER_MODEL[0], f"{_TEACHER_MODEL[1]}; or your own NAME.onnx, which then teaches"
    )
    teacher_mapping: str = setting("", "Table of an ONNX teacher's classes; empty is its NAME.csv")
    teacher_scale: str = setting(
        "auto",
        "An ONNX teacher's input: found by trial, 0 to 1, -1 to 1, 0 to 255, or ImageNet's",
        choices=("auto", "unit", "signed", "bytes", "imagenet"),
    )
    teacher_bgr: bool = setting(False, "An ONNX teacher takes blue first, not red")

    @property
    def onnx_teacher(self) -> bool:
        return self.teacher_model.lower().endswith(".onnx")

    @property
    def taught(self) -> bool:
        """Whether there is a teacher of either kind."""
        return self.teacher or self.onnx_teacher

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.teacher_mapping and not self.onnx_teacher:
            raise InputError("teacher_mapping needs a teacher_model whose name ends in .onnx")
        if self.taught and self.adapt == "naive":
            raise InputError("the naive rule has no prior for a teacher to guide: adapt with bayes")


@dataclass(frozen=True)
class LearnerSettings(Group):
    """The size of a classifier."""

    trees: int = setting(32, "Trees; a multiple of 8 predicts fastest", 1, 256)
    depth: int = setting(12, "Greatest depth of a tree", 1, MAX_DEPTH)
    min_leaf: int = setting(8, "A node with under twice this many samples is not split", 1, 1000)
    samples: int = setting(100_000, "Samples that one tree sees", 100, 5_000_000)


@dataclass(frozen=True)
class TrainSettings(LearnerSettings):
    """How a model is fitted."""

    depth: int = setting(0, "Greatest depth; 0 is 12, or more for many classes", 0, MAX_DEPTH)
    features: str = setting("learned", "Feature set", choices=tuple(FEATURE_SETS))
    learner: str = setting("forest", "Kind of classifier", choices=tuple(LEARNERS))
    augment: bool = setting(True, "Vary the frames' mounting, camera, light and traffic")
    balance: float = setting(
        0.5, "Draw a class by its frequency to the power of minus this; 1 evens them out", 0.0, 1.0
    )
    seed: int = setting(0, "Seed that makes a run repeatable", 0, 2**31 - 1)
    teacher: bool = setting(False, "Also fit the teacher's head (needs the teacher extra)")
    teacher_model: str = setting(*_TEACHER_MODEL)

    def for_classes(self, count: int) -> TrainSettings:
        """The same, with a depth of 0 replaced by one that suits this many classes."""
        return replace(self, depth=self.depth or 12 + round(2.8 * math.log2(max(count / 3, 1))))


PAPER_TRAINING: dict[str, Any] = {
    "features": "walsh",
    "trees": 10,
    "depth": 15,
    "min_leaf": 4,
    "augment": False,
    "balance": 1.0,
}
