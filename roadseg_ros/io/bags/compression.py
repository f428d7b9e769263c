"""The compressions of bags, undone as far as data that was cut off allows."""

from __future__ import annotations

import bz2

import lz4.frame
import zstandard

from roadseg_ros.errors import InputError

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_RECORD_BYTES = 2**30  # A larger chunk or message is taken for damage.
_STEP = 2**24


def decompress(data: bytes, method: str, most: int = MAX_RECORD_BYTES) -> bytes:
    """Up to `most` bytes of `data`, unpacked. Raises ValueError if it is damaged."""
    most = min(most, MAX_RECORD_BYTES)
    try:
        if method in ("", "none"):
            return data
        if method == "bz2":
            return bz2.BZ2Decompressor().decompress(data, most)
        # These two reserve all the memory that they are allowed, so they go in steps.
        if method == "lz4":
            unpacker = lz4.frame.LZ4FrameDecompressor()
            pieces = [unpacker.decompress(data, min(most, _STEP))]
            while len(pieces[-1]) == _STEP and not unpacker.eof and len(pieces) * _STEP < most:
                pieces.append(unpacker.decompress(b"", _STEP))
            return b"".join(pieces)
        if method == "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(data)
            pieces = [reader.read(min(most, _STEP))]
            while len(pieces[-1]) == _STEP and len(pieces) * _STEP < most:
                pieces.append(reader.read(_STEP))
            return b"".join(pieces)
    except (OSError, RuntimeError, zstandard.ZstdError) as error:  # bz2, lz4 and zstd
        raise InputError(f"the {method} data is damaged") from error
    raise InputError(f"the compression {method[:20]!r} is not supported")
