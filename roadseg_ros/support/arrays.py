"""Named arrays: the form in which every part of a model is stored, and checked when read."""

from __future__ import annotations

from typing import Any

import numpy as np

from roadseg_ros.errors import ModelError

Arrays = dict[str, np.ndarray]


def require(condition: Any, problem: str) -> None:
    """Raise ModelError unless the condition holds."""
    if not condition:
        raise ModelError(f"the model is invalid: {problem}")


def checked(arrays: Arrays, name: str, dtype: type, *shape: int | None) -> np.ndarray:
    """The named array, if it is finite and of that type and shape (None matches any length)."""
    require(name in arrays, f"it lacks {name}")
    array = arrays[name]
    require(
        array.dtype == dtype
        and array.ndim == len(shape)
        and all(wanted in (None, n) for wanted, n in zip(shape, array.shape, strict=True)),
        f"{name} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}",
    )
    require(array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} is not finite")
    return array


def nest(prefix: str, arrays: Arrays) -> Arrays:
    """Put the arrays of one part under a prefix."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `nest`."""
    start = f"{prefix}/"
    return {name[len(start) :]: a for name, a in arrays.items() if name.startswith(start)}
