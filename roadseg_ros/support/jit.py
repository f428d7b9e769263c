"""The one way in which kernels are compiled."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels are serial and release the GIL: numba's own thread pool aborts if two threads enter it.
_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy"}


def _import_numba() -> ModuleType:
    """numba 0.61 and later fail to import beside an older coverage, such as Ubuntu's: hide it."""
    modules: dict[str, Any] = sys.modules
    loaded, modules["coverage"] = modules.get("coverage"), None
    try:
        return importlib.import_module("numba")
    finally:
        del modules["coverage"]
        if loaded:
            modules["coverage"] = loaded


numba = _import_numba()


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk if a cache folder is writable."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A function that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))
