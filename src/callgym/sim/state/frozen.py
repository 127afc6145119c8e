"""Read-only JSON values, which any number of episodes can share without a copy."""

from typing import Any, NoReturn

import msgspec

_encode = msgspec.json.Encoder().encode
_SCALARS = frozenset({str, int, float, bool, type(None)})


def _refuse(*_arguments: object, **_keywords: object) -> NoReturn:
    raise TypeError("Records are read-only. Write through the world: world[collection].update(id, field=value).")


class Record(dict[str, Any]):
    """A read-only dict. `{**record, ...}` and `copy.deepcopy(record)` give plain ones."""

    __slots__ = ("_text",)
    _text: str
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Record, (dict(self),)

    def __deepcopy__(self, memo: object) -> Any:
        return thaw(self)


class FrozenList(list[Any]):
    """A read-only list. Unlike a tuple, it equals the list that JSON text decodes to."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenList, (list(self),)

    def __deepcopy__(self, memo: object) -> Any:
        return thaw(self)


_SEQUENCES = (list, tuple)
_SETTLED = _SCALARS | {Record, FrozenList}


def freeze(value: Any) -> Any:
    """A read-only copy, which shares the parts that were read-only already. Dates and the like become their JSON."""
    if type(value) in _SETTLED:
        return value
    # Most values are flat or frozen inside, and one pass in C shows that.
    if isinstance(value, dict):
        if _SETTLED.issuperset(map(type, value.values())):
            return Record(value)
        return Record({key: item if type(item) in _SETTLED else freeze(item) for key, item in value.items()})
    if isinstance(value, _SEQUENCES):
        return FrozenList(value if _SETTLED.issuperset(map(type, value)) else map(freeze, value))
    return freeze(msgspec.json.decode(msgspec.json.encode(value, order="deterministic")))


def thaw(value: Any) -> Any:
    """A plain, changeable deep copy."""
    if isinstance(value, dict):
        return {key: thaw(item) for key, item in value.items()}
    if isinstance(value, list):
        return [thaw(item) for item in value]
    return value


def to_text(value: Any) -> str:
    """What a model is shown of a value: a string as it is, and anything else as JSON."""
    if type(value) is Record:
        # Kept on the record, so that every episode that reads it holds the same string.
        text: str | None = getattr(value, "_text", None)
        if text is None:
            text = value._text = _encode(value).decode()
        return text
    return value if isinstance(value, str) else _encode(value).decode()


def same(left: Any, right: Any) -> bool:
    """Equality of JSON values. Unlike `==`, it holds that `true` is not `1`."""
    if left is right:
        return True
    if left != right:
        return False
    if isinstance(left, dict):
        return all(item is right[key] or same(item, right[key]) for key, item in left.items())
    if isinstance(left, list):
        return all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def as_in_json(text: str) -> str:
    """A text as it appears inside a result or a call's arguments: escaped, without its quotes."""
    return to_text([text])[2:-2]
