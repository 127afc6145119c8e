"""Which parts of a state are which collections, and their items as records."""

import marshal
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from callgym.errors import CallgymError, suggestion
from callgym.sim.existing.fresh import PLACE
from callgym.sim.existing.json_form import StateForm, fields_of, is_machinery, is_object, key_text

VALUES = "values"
OWN_ID = "id_"
"""Where a record shows an item's field `id`, if that is not its key."""

_ID_COUNTER = re.compile(r"_*(next_(\w+_)?id|last_id|(\w+_)?id_(counter|seq))|_+(next|seq|counter)")
_ITEM_COUNTER = re.compile(r"_*(\w+)_counter|_+next_(\w+)")


class Item(NamedTuple):
    """One item of a collection: its key or position, and its value."""

    key: Any
    value: Any


def parts_of(state: Any) -> dict[Any, Any]:
    return dict(state) if isinstance(state, Mapping) else fields_of(state)


def public_name(key: Any, parts: Mapping[Any, Any]) -> str:
    """`_orders` goes by `orders`, unless that is taken."""
    name = key_text(key)
    return name if name.lstrip("_") in parts else name.lstrip("_") or name


def is_id_counter(name: str, collections: Iterable[str]) -> bool:
    """Whether a number is named as a source of ids. `order_counter` is, beside `orders`, and `like_counter` is not."""
    if _ID_COUNTER.fullmatch(name):
        return True
    found = _ITEM_COUNTER.fullmatch(name)
    return found is not None and any(each.startswith((found[1] or found[2]).rstrip("y")) for each in collections)


def ignored_fields(bookkeeping: Iterable[str], collection: str) -> set[str]:
    """The fields that the option names in one collection: `created_at` in all, or `orders.created_at` in one."""
    return {name.removeprefix(f"{collection}.") for name in bookkeeping if name.rpartition(".")[0] in ("", collection)}


class Layout:
    """A state's collections, fixed by its first value: one for each dict or list in it, and `values` for the rest."""

    def __init__(self, service: str, state: Any, bookkeeping: set[str]) -> None:
        parts = parts_of(state)
        self._service, self._bookkeeping = service, bookkeeping
        self.keys = {
            public_name(key, parts): key
            for key, value in parts.items()
            if isinstance(value, dict | list) and public_name(key, parts) != VALUES and not self._is_hidden(key, parts)
        }
        """For each collection but `values`, where it is in the state."""
        self.lists = [name for name, key in self.keys.items() if isinstance(parts[key], list)]
        for name in sorted(bookkeeping):
            if (collection := name.rpartition(".")[0]) and collection not in self.keys:
                hint = suggestion(collection, self.keys)
                raise CallgymError(f"`bookkeeping=` names {name!r}, but there is no collection {collection!r}.{hint}")

    def _is_hidden(self, key: Any, parts: Mapping[Any, Any]) -> bool:
        if key in self._bookkeeping or public_name(key, parts) in self._bookkeeping:
            return True
        value = parts[key]
        return is_machinery(value) or (type(value) is int and is_id_counter(key_text(key), self.keys))

    def items(self, state: Any) -> dict[str, dict[str, Item]]:
        """The items of each collection, by id."""
        parts = parts_of(state)
        found: dict[str, dict[str, Item]] = {name: {} for name in (*self.keys, VALUES)}
        for key, value in parts.items():
            name = public_name(key, parts)
            if name in self.keys and isinstance(value, dict):
                found[name] = {key_text(each): Item(each, item) for each, item in value.items()}
                if len(found[name]) < len(value):
                    raise CallgymError(f"Two keys of {self._service}.{name} read the same, as 1 and '1' do.")
            elif name in self.keys and isinstance(value, list):
                found[name] = self._listed(name, value)
            elif not self._is_hidden(key, parts):
                found[VALUES][name] = Item(key, value)
        return found

    def _listed(self, name: str, values: list[Any]) -> dict[str, Item]:
        own = [each.get("id") if isinstance(each, dict) else getattr(each, "id", None) for each in values]
        ids = [key_text(id) for id in own if id is not None]
        if len(set(ids)) < len(values):
            ids = [f"{name}{PLACE}{position}" for position in range(len(values))]
        return dict(zip(ids, map(Item, range(len(values)), values), strict=True))


class RecordForm:
    """Gives the items of one state as records. An object that is an item is shown elsewhere as its id."""

    def __init__(self, items: dict[str, dict[str, Item]]) -> None:
        self.values = StateForm(
            {
                id(item.value): key
                for name, held in items.items()
                for key, item in held.items()
                if name != VALUES and _is_entity(item.value)
            }
        )

    def mark(self, collection: str, value: Any) -> bytes:
        """Bytes that differ whenever the item's record does. `marshal.loads` gives a value with that record."""
        try:
            # Quick, and fails on anything but built-in types.
            return marshal.dumps(value, 2) if type(value) is dict else marshal.dumps(self._form(collection, value), 2)
        except ValueError:
            return marshal.dumps(self._form(collection, value), 2)

    def _form(self, collection: str, value: Any) -> Any:
        return self.values.of(value) if collection == VALUES else self.values.whole(value)

    def record(self, collection: str, id: str, value: Any) -> dict[str, Any]:
        form = self._form(collection, value)
        if collection == VALUES or not isinstance(form, dict):
            return {"id": id, "value": form}
        if "id" in form and str(form["id"]) != id:
            return {**form, "id": id, OWN_ID: form["id"]}
        return {"id": id, **form}


def _is_entity(value: Any) -> bool:
    """Whether it is an object with an identity, unlike a number, a date or a member of an enum."""
    return type(value) is not dict and is_object(value)
