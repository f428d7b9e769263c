"""The container of models, predictors and adaptation states.

Eight magic bytes, a little-endian uint32 format version, the SHA-256 of the rest, and then a NumPy
`.npz` archive whose array `meta` holds JSON.
"""

from __future__ import annotations

import hashlib
import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from roadseg_ros.errors import ModelError
from roadseg_ros.support.arrays import Arrays

FORMAT_VERSION = 2  # Every earlier one is read too.
_MAGIC = b"ROADSEG\n"
_HEADER = struct.Struct("<8sI32s")
_MALFORMED = (
    ValueError, KeyError, TypeError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile,
    zlib.error,
)  # fmt: skip


def pack(kind: str, meta: dict[str, Any], arrays: Arrays, compress: bool = True) -> bytes:
    """The bytes of a `kind` of thing, from its description and its arrays."""
    text = np.frombuffer(json.dumps({**meta, "kind": kind}).encode(), np.uint8)
    buffer = io.BytesIO()
    save: Any = np.savez_compressed if compress else np.savez
    save(buffer, meta=text, **arrays)
    payload = buffer.getbuffer()
    return _HEADER.pack(_MAGIC, FORMAT_VERSION, hashlib.sha256(payload).digest()) + payload


@contextmanager
def unpacked(
    kind: str, data: bytes, limit: int, also: str = ""
) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """The inverse of `pack`, for that `kind` or for the one in `also`, with `format` in the meta.

    A missing or ill-typed field, in the block too, is a ModelError.
    """
    too_large = ModelError(f"the {kind} is larger than the limit of {limit >> 20} MiB")
    if len(data) > limit:
        raise too_large
    if len(data) < _HEADER.size or bytes(data[: len(_MAGIC)]) != _MAGIC:
        raise ModelError(f"this is not a roadseg {kind}")
    _, version, digest = _HEADER.unpack_from(data)
    if not 1 <= version <= FORMAT_VERSION:
        raise ModelError(
            f"the {kind} has format {version}; this release reads 1 to {FORMAT_VERSION}"
        )
    payload = memoryview(data)[_HEADER.size :]
    if hashlib.sha256(payload).digest() != digest:
        raise ModelError(f"the {kind} is damaged or cut short: its checksum does not match")
    try:
        file = io.BytesIO(payload)
        if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > limit:
            raise too_large
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = {name: np.ascontiguousarray(archive[name]) for name in archive.files}
        meta = json.loads(arrays.pop("meta").tobytes())
        if meta["kind"] not in (kind, also or kind):
            raise ModelError(f"this is a roadseg {meta['kind']!s:.40}, not a {kind}")
        yield meta | {"format": version}, arrays
    except ModelError:
        raise
    except _MALFORMED as error:
        raise ModelError(f"the {kind} is invalid: {error!r}") from error
