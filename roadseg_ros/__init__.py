"""Label road, sky and background in a vehicle's camera stream, on a CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roadseg_ros.segmenter import Segmentation, Segmenter

__all__ = ["Segmentation", "Segmenter"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `roadseg --help` does not wait for numba.
    if name in __all__:
        from roadseg_ros import segmenter

        return getattr(segmenter, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
