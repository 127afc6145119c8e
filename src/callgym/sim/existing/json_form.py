"""The user's objects as JSON values."""

import datetime
import enum
import io
import itertools
import logging
import math
import numbers
import random
import threading
import types
import uuid
from collections import deque
from collections.abc import ItemsView, Iterator, KeysView, Mapping, Set, ValuesView
from decimal import Decimal
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import msgspec

from callgym.sim.state.frozen import to_text

SCALARS = frozenset({str, int, bool, type(None)})
LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_MACHINERY = (
    *(random.Random, itertools.count, itertools.cycle, logging.Logger, type, types.ModuleType),
    *(types.FunctionType, types.BuiltinFunctionType, types.MethodType, *LOCKS),
)

_ENCODED = (datetime.date, datetime.time, datetime.timedelta, uuid.UUID, Decimal, bytes, bytearray)
_SEQUENCES = (list, tuple, deque, KeysView, ValuesView, ItemsView, range)
_NO_OBJECTS = (str, numbers.Number, Mapping, Set, enum.Enum, PurePath, *_SEQUENCES, *_ENCODED, *_MACHINERY)


def fields_of(value: Any) -> dict[str, Any]:
    """An object's attributes, wherever its class keeps them."""
    found = dict(getattr(value, "__dict__", ()))
    for name in _slots(type(value)):  # type: ignore[arg-type]
        if name in ("__pydantic_extra__", "__pydantic_private__"):
            found |= getattr(value, name, None) or {}
        elif not name.startswith("__") and hasattr(value, name):
            found[name] = getattr(value, name)
    return found


@lru_cache(maxsize=1024)
def _slots(kind: type) -> list[str]:
    attributes = (each for owner in kind.__mro__ for each in vars(owner).items())
    return [name for name, value in attributes if isinstance(value, types.MemberDescriptorType)]


def is_machinery(value: Any) -> bool:
    """Whether a value is copied with a state, but is no data that a goal could be about."""
    return isinstance(value, _MACHINERY) or type(value).__module__.startswith("numpy.random")


def is_object(value: Any) -> bool:
    """Whether a value is shown as its attributes."""
    return not isinstance(value, _NO_OBJECTS) and not hasattr(value, "tolist") and bool(fields_of(value))


def key_text(key: Any) -> str:
    return key if type(key) is str else to_text(result_form(key))


class StateForm:
    """Gives values of a state as goals see them. An object in `links`, by its `id()`, is shown as the name given."""

    def __init__(self, links: Mapping[int, str] | None = None) -> None:
        self._links = links or {}
        self._within: set[int] = set()

    def of(self, value: Any) -> Any:
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is float:
            return value if math.isfinite(value) else str(value)
        return self._links.get(id(value)) or self.whole(value)

    def whole(self, value: Any) -> Any:
        """As `of`, even where the value itself is in `links`."""
        if id(value) in self._within:
            return f"<{type(value).__name__}>"
        self._within.add(id(value))
        found = self._parts(value)
        self._within.remove(id(value))
        return found

    def _parts(self, value: Any) -> Any:
        of = self.of
        if isinstance(value, dict | Mapping):
            return {key_text(key): item if type(item) in SCALARS else of(item) for key, item in value.items()}
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return self._object(value)
        if isinstance(value, _SEQUENCES):
            return [item if type(item) in SCALARS else of(item) for item in value]
        if isinstance(value, Set):
            items = list(map(of, value))
            return sorted(items, key=None if set(map(type, items)) in ({str}, {int}) else to_text)
        if isinstance(value, enum.Enum):
            return of(value.value)
        if isinstance(value, _ENCODED):
            return self._encoded(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str | int | float):
            return of(next(kind(value) for kind in (str, int, float) if isinstance(value, kind)))
        if hasattr(value, "tolist"):
            return of(value.tolist())
        if isinstance(value, io.StringIO | io.BytesIO):
            return of(value.getvalue())
        if isinstance(value, PurePath | numbers.Number):
            return str(value)
        return f"<{type(value).__name__}>" if is_machinery(value) else self._object(value)

    def _encoded(self, value: Any) -> Any:
        if isinstance(value, Decimal) and value.is_finite():
            # 10.5 and 10.50 are one amount, whichever sums led to it.
            return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
        return _as_builtin(value)

    def _object(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return self._parts(value._asdict())  # type: ignore[attr-defined]
        if not (fields := fields_of(value)) and not hasattr(value, "__dict__"):
            return self.of(value.__reduce_ex__(4)[1:3])
        return self._parts(fields)


class _ResultForm(StateForm):
    def of(self, value: Any) -> Any:
        return None if type(value) is float and not math.isfinite(value) else super().of(value)

    def _encoded(self, value: Any) -> Any:
        return _as_builtin(value)

    def _object(self, value: Any) -> Any:
        if isinstance(value, tuple | Iterator):
            return self.of(list(value))
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json")
        if isinstance(value, msgspec.Struct):
            return self.of(msgspec.to_builtins(value, enc_hook=self.of, order="deterministic"))
        if not (fields := fields_of(value)) and not hasattr(value, "__dict__"):
            raise TypeError(f"A result holds a {type(value).__name__}, which has no JSON form")
        declared = getattr(value, "__dataclass_fields__", None) or filter(self._shows, fields)
        return self._parts({name: fields[name] for name in declared if name in fields})

    def _shows(self, attribute: str) -> bool:
        return attribute[0] != "_"


class _SnapshotForm(_ResultForm):
    def _shows(self, attribute: str) -> bool:
        return True


def _as_builtin(value: Any) -> Any:
    # msgspec takes these types only exactly, and libraries of dates subclass them.
    is_moment = isinstance(value, datetime.date) and type(value).__module__ != "datetime"
    return value.isoformat() if is_moment else msgspec.to_builtins(value)


def result_form(value: Any) -> Any:
    """A function's result as the agent sees it. It shares nothing with the user's objects."""
    return _ResultForm().of(value)


def snapshot_form(value: Any) -> Any:
    """As `result_form`, with private attributes."""
    return _SnapshotForm().of(value)
