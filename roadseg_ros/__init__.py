"""Label road, sky and background in a vehicle's camera stream, on a CPU."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from roadseg_ros.errors import InputError, MissingExtraError, ModelError
from roadseg_ros.install.workspace import use_wheels
from roadseg_ros.settings import (
    AdaptSettings,
    MountSettings,
    SegmentSettings,
    TrainSettings,
    ViewSettings,
)

if TYPE_CHECKING:
    from roadseg_ros.adaptation.stream import AdaptiveSegmenter
    from roadseg_ros.classes import Classes, Role
    from roadseg_ros.geometry.lens import Lens
    from roadseg_ros.model.model import Model
    from roadseg_ros.segmenter import Segmentation, Segmenter

__all__ = [
    "AdaptSettings",
    "AdaptiveSegmenter",
    "Classes",
    "InputError",
    "Lens",
    "MissingExtraError",
    "Model",
    "ModelError",
    "MountSettings",
    "Role",
    "SegmentSettings",
    "Segmentation",
    "Segmenter",
    "TrainSettings",
    "ViewSettings",
]
__version__ = "0.1.0"

# Loaded on first use, so that `roadseg --help` does not wait for NumPy and numba.
_MODULES = {
    "AdaptiveSegmenter": "adaptation.stream",
    "Classes": "classes",
    "Lens": "geometry.lens",
    "Model": "model.model",
    "Role": "classes",
    "Segmentation": "segmenter",
    "Segmenter": "segmenter",
}

use_wheels()


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
