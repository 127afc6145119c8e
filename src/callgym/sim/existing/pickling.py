"""Exact copies of a state, as bytes that only this process reads."""

import enum
import gc
import io
import pickle
import sys
import types
from typing import Any

from callgym.sim.existing.json_form import LOCKS

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_SHARED = (type, types.FunctionType, types.ModuleType, enum.Enum)
_CONSTANT = (*_SHARED, str, bytes, int, float, type(None))
_kept: dict[int, Any] = {}


def _recall(key: int) -> Any:
    return _kept[key]


class _Pickler(pickle.Pickler):
    """Keeps code by reference, so that lambdas and local classes, which have no importable name, can be in a state."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) in LOCKS:
            return LOCKS[type(value)], ()
        if value is _recall or not (isinstance(value, _SHARED) or type(value) is object):
            return NotImplemented
        if id(value) not in _kept:
            if isinstance(value, types.FunctionType) and not all(
                isinstance(cell.cell_contents, _CONSTANT) for cell in value.__closure__ or ()
            ):
                raise TypeError(f"{value.__qualname__} closes over data, which all copies would share")
            _kept[id(value)] = value
        return _recall, (id(value),)


def dumps(state: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer, 4).dump(state)
    return buffer.getvalue()


def loads(state: bytes) -> Any:
    # Collections that so many new objects set off would find nothing, and take most of the time.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return pickle.loads(state)
    finally:
        if was_enabled:
            gc.enable()


class Packer:
    """Stores a state's bytes as their difference from the first state's, since every write of every episode is kept."""

    def __init__(self, first: bytes) -> None:
        self._prefix = zstd.ZstdDict(first.ljust(8), is_raw=True).as_prefix
        self._options: dict[int, int] = {
            zstd.CompressionParameter.compression_level: 1,
            zstd.CompressionParameter.window_log: min(27, max(10, len(first).bit_length() + 1)),
            zstd.CompressionParameter.enable_long_distance_matching: len(first) > 50_000,
        }

    def pack(self, state: bytes) -> bytes:
        return zstd.compress(state, options=self._options, zstd_dict=self._prefix)

    def unpack(self, packed: bytes) -> bytes:
        return zstd.decompress(packed, zstd_dict=self._prefix)
