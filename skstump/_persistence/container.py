"""The bytes of a file: a signature, a version, a JSON header, raw arrays and a checksum."""

import io
import json
import math
import os
import re
import struct
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from skstump._persistence.atomic import write_atomically

VERSION = 3
_SIGNATURE = b"\x89SKSTUMP"
_START = struct.Struct("<8sIQ")  # signature, version, length of the header
_CHECKSUM = struct.Struct("<I")
_DTYPE = re.compile(r"\|b1|\|[iu]1|<[iuf][248]|<c(8|16)|(\|S|<U)[1-9]\d{0,7}|<[Mm]8(\[\w+\])?")
_MAX_EMPTY_SPAN = 2**16


def can_store(dtype: np.dtype) -> bool:
    return bool(_DTYPE.fullmatch(dtype.newbyteorder("<").str))


def write(target: Any, header: dict[str, Any], arrays: list[np.ndarray]) -> None:
    """Write to a path, or to a binary file object."""
    arrays = [np.asarray(array, array.dtype.newbyteorder("<"), order="C") for array in arrays]
    header = header | {"arrays": [[array.dtype.str, array.shape] for array in arrays]}
    text = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
    chunks = [_START.pack(_SIGNATURE, VERSION, len(text)), text]
    chunks += [_bytes_of(array).data for array in arrays]  # type: ignore[misc]
    chunks.append(_checksum(chunks))
    if _is_path(target, "write"):
        write_atomically(target, chunks)
    else:
        for chunk in chunks:
            target.write(chunk)


def read(source: Any) -> tuple[dict[str, Any], list[np.ndarray], int]:
    """Return the header, the arrays and the version. No more is allocated than the file holds."""
    name = name_of(source)
    # A stream may not know its length, which must be known before anything is allocated.
    with Path(source).open("rb") if _is_path(source, "read") else io.BytesIO(source.read()) as file:
        start = file.read(_START.size)
        if not start.startswith(_SIGNATURE):
            raise ValueError(f"{name} was not written by skstump.save.")
        if len(start) < _START.size:
            raise ValueError(f"{name} is damaged: it ends early.")
        _, version, length = _START.unpack(start)
        if version > VERSION:
            raise ValueError(
                f"{name} has format version {version}, and this release reads up to {VERSION}. "
                "Upgrade skstump."
            )
        room = file.seek(0, os.SEEK_END) - _START.size - length - _CHECKSUM.size
        file.seek(_START.size)
        try:
            _require(version > 0, "it has no version")
            _require(room >= 0, "it ends early")
            header = json.loads(text := file.read(length))
            arrays = _allocate(header, room)
            for array in arrays:
                file.readinto(_bytes_of(array).data)
            checksum = _checksum([start, text, *map(_bytes_of, arrays)])
            _require(file.read() == checksum, "its checksum does not match")
            _require(all(map(_holds_valid_items, arrays)), "an array holds impossible values")
        except (ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"{name} is damaged: {error}") from None
    return header, arrays, version


def name_of(source: Any) -> str:
    """Name a path or a file object in a message."""
    return str(source) if isinstance(source, str | os.PathLike) else "The file"


def _is_path(place: Any, method: str) -> bool:
    if isinstance(place, str | os.PathLike):
        return True
    if isinstance(place, io.TextIOBase) or not hasattr(place, method):
        raise TypeError(
            f"path must be a path, or a file object in binary mode; got {type(place).__name__}."
        )
    return False


def _allocate(header: Any, room: int) -> list[np.ndarray]:
    is_whole = isinstance(header, dict) and header.keys() == {"classes", "model", "arrays"}
    _require(is_whole and isinstance(header["classes"], list), "its header is incomplete")
    _require(all(isinstance(name, str) for name in header["classes"]), "a class has no name")
    for dtype, shape in header["arrays"]:
        _require(isinstance(dtype, str) and _DTYPE.fullmatch(dtype), "an array has an unknown type")
        is_shape = isinstance(shape, list) and len(shape) <= 32
        _require(is_shape and all(type(n) is int and n >= 0 for n in shape), "a shape is invalid")
        span = math.prod(n or 1 for n in shape)
        _require(all(shape) or span <= _MAX_EMPTY_SPAN, "an empty array has an enormous shape")
        room -= math.prod(shape) * np.dtype(dtype).itemsize
    _require(room >= 0, "it ends early, or declares more than it holds")
    _require(room == 0, "it holds more than it declares")
    return [np.empty(shape, dtype) for dtype, shape in header["arrays"]]


def _holds_valid_items(array: np.ndarray) -> bool:
    if array.dtype.kind == "U":
        return bool(_bytes_of(array).view("<u4").max(initial=0) <= sys.maxunicode)
    return array.dtype.kind != "b" or bool(_bytes_of(array).max(initial=0) <= 1)


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _checksum(chunks: list[Any]) -> bytes:
    total = 0
    for chunk in chunks:
        total = zlib.crc32(chunk, total)
    return _CHECKSUM.pack(total)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(f"{fault}.")
