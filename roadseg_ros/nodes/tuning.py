"""The environment in which large frames arrive whole and soon. A user's own settings win."""

from __future__ import annotations

import ctypes
import os
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

PROFILE = Path(__file__).with_name("fastdds.xml")

_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
# Our profile names its own transports, which would undo what these two ask for.
_TRANSPORT_VARIABLES = ("FASTDDS_BUILTIN_TRANSPORTS", "ROS_LOCALHOST_ONLY")
_IMPLICIT_PROFILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_MMAP_THRESHOLD = "MALLOC_MMAP_THRESHOLD_"
# Variable: its number for mallopt, and bytes. Otherwise each frame's memory is mapped afresh.
_ALLOCATOR = {_MMAP_THRESHOLD: (-3, 32 * 2**20), "MALLOC_TRIM_THRESHOLD_": (-1, 2**28)}
_LARGE_BUFFER = 2**20
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_SHARED_MEMORY = Path("/dev/shm")
_ROOM = 256 * 2**20  # A container's /dev/shm has 64 MiB, too little for even one segment.


def additions(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables to add to `environment` for a process that sends or receives frames."""
    added = {name: str(size) for name, (_, size) in _ALLOCATOR.items() if name not in environment}
    has_own = any(
        environment.get(name, "") not in ("", "0")
        for name in _PROFILE_VARIABLES + _TRANSPORT_VARIABLES
    ) or any(map(os.path.exists, _IMPLICIT_PROFILES))
    if not has_own and _SHARED_MEMORY.is_dir() and shutil.disk_usage(_SHARED_MEMORY).free >= _ROOM:
        added.update(dict.fromkeys(_PROFILE_VARIABLES, str(PROFILE)))
    return added


def tune_this_process() -> None:
    """Do for a process what the launch files do. Call it before ROS is initialised."""
    added = additions(os.environ)
    os.environ.update(added)
    for name, (option, size) in _ALLOCATOR.items():
        if name in added and _GLIBC:
            _GLIBC.mallopt(option, size)


@contextmanager
def returning_memory() -> Iterator[None]:
    """For a rare job with large buffers, which the tuned allocator would keep for ever."""
    usual = os.environ.get(_MMAP_THRESHOLD, "")
    if not (_GLIBC and usual.isdecimal()):
        yield
        return
    option, _ = _ALLOCATOR[_MMAP_THRESHOLD]
    _GLIBC.mallopt(option, _LARGE_BUFFER)
    try:
        yield
    finally:
        _GLIBC.mallopt(option, int(usual))
        return_free_memory()


def return_free_memory() -> None:
    """Give the system the gaps between the heap's blocks, which otherwise stay resident."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
