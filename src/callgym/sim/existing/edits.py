"""Putting records that were written from outside, such as a task's own, into the user's objects."""

import dataclasses
import typing
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from callgym.sim.existing.fresh import PLACE
from callgym.sim.existing.json_form import SCALARS, fields_of, is_object, key_text
from callgym.sim.existing.layout import OWN_ID, VALUES, Item, Layout, RecordForm, parts_of
from callgym.sim.state.frozen import same, thaw


class Editor:
    """Edits one state. JSON takes its type from a type hint, from the value that it replaces, or from a neighbour."""

    def __init__(self, layout: Layout, state: Any) -> None:
        self._layout, self._state = layout, state
        self._items = layout.items(state)
        self._form = RecordForm(self._items).values

    def put(self, collection: str, id: str, record: Mapping[str, Any]) -> None:
        items, fields = self._items[collection], thaw(record)
        old = items.get(id)
        if collection == VALUES:
            if old is None and not isinstance(self._state, dict):
                raise ValueError("goals see no such attribute of the state")
            if "value" not in fields:
                raise ValueError("it needs the field `value`")
            key = old.key if old else id
            value = self._typed(fields["value"], old and old.value, _hints(type(self._state)).get(key), is_own=True)
            return _assign(self._state, key, value)
        container = parts_of(self._state)[self._layout.keys[collection]]
        hints = typing.get_args(_hints(type(self._state)).get(self._layout.keys[collection])) or (None,)
        like = old or next(iter(items.values()), None)
        shown = self._form.whole(like.value) if like else None
        if not isinstance(shown, dict) and fields.keys() == {"id", "value"}:
            fields = fields["value"]
        elif OWN_ID in fields:
            fields["id"] = fields.pop(OWN_ID)
        elif "id" not in shown if isinstance(shown, dict) else id.startswith(collection + PLACE):
            del fields["id"]
        value = self._typed(fields, like and like.value, hints[-1], is_own=old is not None, is_item=True)
        if old is None and isinstance(container, list):
            items[id] = Item(len(container), value)
            return container.append(value)
        key = old.key if old else _converted(id, type(like.key) if like else hints[0] if len(hints) == 2 else str)
        container[key] = value
        items[id] = Item(key, value)
        return None

    def remove(self, collection: str, ids: list[str]) -> None:
        """Remove items. Do it after each `put`, since it moves the items of a list."""
        container = parts_of(self._state)[self._layout.keys[collection]]
        keys = [self._items[collection][id].key for id in ids]
        for key in sorted(keys, reverse=True) if isinstance(container, list) else keys:
            del container[key]

    def _typed(self, value: Any, like: Any, hint: Any, *, is_own: bool = False, is_item: bool = False) -> Any:
        """JSON as a Python value. `is_own` says that it replaces `like`, of which all that can stay then does."""
        if is_own and same((self._form.whole if is_item else self._form.of)(like), value):
            return like
        if isinstance(value, str) and not is_item and is_object(like):
            for items in self._items.values():
                if value in items and type(items[value].value) is type(like):
                    return items[value].value
        if isinstance(value, dict) and is_object(like) and (is_own or not _is_declared(type(like))):
            return self._object(value, like, is_own)
        if hint not in (None, Any, dict, list) and not (is_own and isinstance(like, dict)):
            with suppress(TypeError, msgspec.ValidationError):
                return _converted(value, hint)
        if isinstance(value, dict) and isinstance(like, dict):
            return self._dict(value, like, is_own)
        if isinstance(value, list) and type(like) in (list, tuple, set, frozenset, deque):
            members = [self._typed(item, next(iter(like), None), None) for item in value]
            return deque(members, like.maxlen) if isinstance(like, deque) else type(like)(members)
        is_json = value is None or type(like) in SCALARS or isinstance(like, float | dict | list)
        return value if is_json else _converted(value, type(like))

    def _dict(self, value: dict[str, Any], like: dict[Any, Any], is_own: bool) -> dict[Any, Any]:
        keys = {key_text(key): key for key in like}
        kind = type(next(iter(like), ""))
        # Only a dict whose values are all of one type is a table, in which a new entry is like the others.
        other = next(iter(like.values())) if len(set(map(type, like.values()))) == 1 and keys.keys() - value else None
        entries = {
            keys[name] if name in keys else _converted(name, kind): self._typed(
                item, like[keys[name]] if name in keys else other, None, is_own=is_own and name in keys
            )
            for name, item in value.items()
        }
        made = like if is_own else like.copy()
        made.clear()
        for key, item in entries.items():
            made[key] = item
        return made

    def _object(self, value: dict[str, Any], like: Any, is_own: bool) -> Any:
        old, hints = fields_of(like), _hints(type(like))
        if unknown := [name for name in value if name not in old and name != "id"]:
            raise ValueError(f"{type(like).__name__} has no field {unknown[0]!r}")
        if not is_own and (missing := old.keys() - value.keys()):
            raise ValueError(f"a {type(like).__name__} needs the field {min(missing)!r}")
        made = like if is_own else object.__new__(type(like))
        for name in old:
            if name in value:
                _assign(made, name, self._typed(value[name], old[name], hints.get(name), is_own=is_own))
        return made


def _assign(owner: Any, key: Any, value: Any) -> None:
    if isinstance(owner, dict):
        owner[key] = value
    elif dataclasses.is_dataclass(owner):
        object.__setattr__(owner, key, value)
    elif isinstance(owner, msgspec.Struct):
        msgspec.structs.force_setattr(owner, key, value)
    elif key in getattr(owner, "__dict__", ()):
        vars(owner)[key] = value
    else:
        setattr(owner, key, value)


def _is_declared(kind: type) -> bool:
    """Whether a class says what its fields are, so that JSON can be converted to it."""
    return dataclasses.is_dataclass(kind) or hasattr(kind, "model_validate") or issubclass(kind, msgspec.Struct)


def _hints(kind: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(kind)
    except NameError:
        return {name: field.annotation for name, field in getattr(kind, "model_fields", {}).items()}


def _converted(value: Any, kind: Any) -> Any:
    if kind is Decimal:
        return Decimal(str(value))
    return msgspec.convert(value, kind, strict=False, dec_hook=_model)


def _model(kind: Any, value: Any) -> Any:
    if not hasattr(kind, "model_validate"):
        raise TypeError(f"JSON cannot be made into a {kind.__name__}")
    return kind.model_validate(value)
