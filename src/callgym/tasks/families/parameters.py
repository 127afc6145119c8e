"""A family's parameters: the values that each may take, given those before it."""

import hashlib
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, field

from callgym.errors import CallgymError, suggestion
from callgym.files.documents import shaped
from callgym.sim.patterns import Contains, Names, shown
from callgym.sim.state.diff import ABSENT, Path, leaves, value_at
from callgym.sim.state.frozen import Record, freeze, to_text
from callgym.sim.state.world import World
from callgym.tasks.families.templates import Draw, as_value, uses, whole
from callgym.tasks.generated import UnsuitableDraw

_TEST_SHARE = 5
"""One in this many subjects is held out."""


class _Written(Struct, forbid_unknown_fields=True):
    collection: str | None = field(default=None, name="from")
    where: dict[str, Any] | None = None
    one_of: Annotated[list[Any], Meta(min_length=1)] | str | None = None
    min: int | float | str | None = None
    max: int | float | str | None = None
    step: int | float | str | None = None


class Options(NamedTuple):
    """The values that a parameter may take. `at` raises `UnsuitableDraw` for one that turns out not to fit."""

    size: int
    at: Callable[[int], Any]


def read_parameter(name: str, written: Any) -> "Parameter":
    given = shaped({"one_of": written} if isinstance(written, list) else written, _Written, f"Parameter {name}")
    keys = {key for key in given.__struct_fields__ if getattr(given, key) is not None}
    if given.collection is not None and keys <= {"collection", "where"}:
        return RecordParameter(name, given.collection, given.where or {})
    if keys == {"one_of"} and (isinstance(given.one_of, list) or whole(given.one_of)):
        return ListParameter(name, given.one_of)
    if keys - {"step"} == {"min", "max"}:
        return RangeParameter(name, [given.min, given.max, given.step])
    raise CallgymError(
        f"Parameter {name} must be a record (`from`, and optionally `where`), one of a list (`one_of`), or a number "
        "(`min`, `max`, and optionally `step`)."
    )


class Parameter:
    """A name that each draw gives a value. Its `template` may use the parameters before it."""

    def __init__(self, name: str, template: Any) -> None:
        self.name, self.template = name, template

    def options(self, draw: Draw, split: str | None) -> Options:
        """With a `split`, a record must be one of that split's subjects."""
        raise NotImplementedError

    def require_field(self, path: Path) -> None:
        """Refuse a field that none of its values has."""


class ListParameter(Parameter):
    def options(self, draw: Draw, split: str | None) -> Options:
        if isinstance(self.template, list):
            return Options(len(self.template), lambda at: freeze(as_value(self.template[at], draw)))
        if not isinstance(items := as_value(self.template, draw), list | dict):
            raise UnsuitableDraw(f"{self.template} is no list")
        values = list(items.values()) if isinstance(items, dict) else items
        return Options(len(values), values.__getitem__)

    def require_field(self, path: Path) -> None:
        if isinstance(self.template, list) and not any(map(whole, self.template)):
            _require_field(self.template, path, f"value of `{self.name}`")


class RangeParameter(Parameter):
    def options(self, draw: Draw, split: str | None) -> Options:
        first, last, step = as_value(self.template, draw)
        step = (1 if type(first) is int else 0.01) if step is None else step
        if not all(type(each) in (int, float) and abs(each) < 1e300 for each in (first, last, step)) or step <= 0:
            raise UnsuitableDraw(
                f"`{self.name}` needs numbers for its bounds, and a step above 0", shown([first, last, step])
            )
        # As decimals, so that three steps of 0.1 make 0.3.
        low, high, stride = (Fraction(str(each)) for each in (first, last, step))
        kind = int if type(first) is int and type(step) is int else float
        return Options(max(0, (high - low) // stride + 1), lambda at: kind(low + at * stride))

    def require_field(self, path: Path) -> None:
        if path:
            raise CallgymError(f"`{self.name}` is a number, and has no field {path[0]!r}.")


def _keys(value: Any) -> set[str]:
    """What `where` compares. A list is found by any of its items, and an id whether it is a number or a text."""
    if isinstance(value, list) and value:
        return {key for item in value for key in _keys(item)}
    return {to_text(None if value is ABSENT else int(value) if type(value) is float and value % 1 == 0 else value)}


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def holds(actual: Any, bound: Any) -> bool:
        kinds = {type(actual), type(bound)}
        return (kinds <= {int, float} or kinds == {str}) and compare(actual, bound)

    return holds


_EQUALS = "$one_of"
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    _EQUALS: lambda actual, wanted: not _keys(actual).isdisjoint(_keys(wanted)),
    "$not": lambda actual, wanted: _keys(actual).isdisjoint(_keys(wanted)),
    "$contains": lambda actual, terms: Contains(*(terms if isinstance(terms, list) else [terms])).fits(
        actual, Names(())
    ),
    "$gt": _ordered(operator.gt),
    "$gte": _ordered(operator.ge),
    "$lt": _ordered(operator.lt),
    "$lte": _ordered(operator.le),
}


class Condition(NamedTuple):
    """One test of a `where`, on one field."""

    path: Path
    test: str
    operand: Any

    def given(self, draw: Draw) -> "Condition":
        return self._replace(operand=as_value(self.operand, draw))

    def holds(self, record: Record) -> bool:
        return _TESTS[self.test](value_at(record, self.path), self.operand)

    @property
    def names(self) -> set[str]:
        """The parameters that it uses."""
        return {path[0] for path in uses(self.operand)}

    @property
    def link(self) -> Path | None:
        """The value of another parameter that the field must equal."""
        return whole(self.operand) if self.test == _EQUALS else None


def equal_to(path: Path, value: Any) -> Condition:
    return Condition(path, _EQUALS, value)


class RecordParameter(Parameter):
    """A record of a collection that meets some conditions. It needs `attach` before it is drawn."""

    def __init__(self, name: str, collection: str, where: Mapping[str, Any]) -> None:
        super().__init__(name, list(where.values()))
        self._collection_name = collection
        self.conditions = [_condition(name, path, operand) for path, operand in leaves(where)]
        self._indexes: dict[tuple[Path, object], dict[str, list[int]]] = {}
        self._narrowed: dict[str | None, list[Record]] = {}

    def attach(self, world: World) -> None:
        table = world[self._collection_name]
        self.collection, self._records = table.collection, list(table)
        if not self._records:
            raise CallgymError(f"{self.collection.name} has no records to draw. They go under the file's `records`.")
        for condition in self.conditions:
            self.require_field(condition.path)

    def require_field(self, path: Path) -> None:
        _require_field(self._records, path, f"record of {self.collection.name}")

    def options(self, draw: Draw, split: str | None) -> Options:
        tied = [condition.given(draw) for condition in self.conditions if condition.names]
        if any(each.test == _EQUALS for each in tied):
            fixed = [each.given(draw) for each in self.conditions if not each.names]
            found, tied = [each for each in self.candidates(tied) if self._is_in(each, split)], [*tied, *fixed]
        else:
            found = self._meeting_fixed_conditions(split)

        def at(position: int) -> Record:
            if not all(condition.holds(found[position]) for condition in tied):
                raise UnsuitableDraw(f"the record for `{self.name}` does not meet its `where`")
            return found[position]

        return Options(len(found), at)

    def candidates(self, conditions: Iterable[Condition], words: Iterable[tuple[Path, str]] = ()) -> Sequence[Record]:
        """A short list that holds every record which meets these conditions, and whose fields read as these words."""
        lists = [self._indexed(path, _readings, [text]) for path, text in words]
        lists += [self._indexed(each.path, _keys, _keys(each.operand)) for each in conditions if each.test == _EQUALS]
        return [self._records[at] for at in min(lists, key=len)] if lists else self._records

    def _indexed(self, path: Path, keys_of: Callable[[Any], Iterable[str]], keys: Iterable[str]) -> list[int]:
        if (path, keys_of) not in self._indexes:
            index = self._indexes[path, keys_of] = {}
            for at, record in enumerate(self._records):
                for key in keys_of(value_at(record, path)):
                    index.setdefault(key, []).append(at)
        found = [self._indexes[path, keys_of].get(key, []) for key in keys]
        return found[0] if len(found) == 1 else sorted(set().union(*found))

    def _meeting_fixed_conditions(self, split: str | None) -> list[Record]:
        if split not in self._narrowed:
            fixed = [each.given({}) for each in self.conditions if not each.names]
            self._narrowed[split] = [
                record for record in self._records if self._is_in(record, split) and all(x.holds(record) for x in fixed)
            ]
        return self._narrowed[split]

    def _is_in(self, record: Record, split: str | None) -> bool:
        return split is None or (self.collection.id_of(record) in self._held_out) == (split == "test")

    @cached_property
    def _held_out(self) -> set[str]:
        """By the collection alone, so that every family and every seed holds out the same records."""
        ids = sorted(map(self.collection.id_of, self._records), key=_digest)
        return set(ids[: max(len(ids) // _TEST_SHARE, len(ids) > 1)])

    def describe_split(self, split: str) -> str:
        held = len(self._held_out)
        share = held if split == "test" else len(self._records) - held
        return f"{share:,} of the {len(self._records):,} records of {self.collection.name} are in that split"


def split_of(text: str) -> str:
    """The split of a draw that has no record for its subject."""
    return "test" if int.from_bytes(_digest(text)) % _TEST_SHARE == 0 else "train"


def reading(value: Any) -> str:
    """A value as a reader takes it, to whom letter case and spacing tell no two apart."""
    return "" if value is ABSENT else " ".join(to_text(value).casefold().split())


def _readings(value: Any) -> list[str]:
    return [reading(value)]


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()


def _condition(name: str, written: Sequence[Any], operand: Any) -> Condition:
    *keys, test = map(str, written if str(written[-1]).startswith("$") and written[1:] else (*written, _EQUALS))
    if test not in _TESTS:
        raise CallgymError(f"Parameter {name}: {test} is no test of a field.{suggestion(test, _TESTS)}")
    return Condition(tuple(part for key in keys for part in key.split(".")), test, operand)


def _require_field(values: Sequence[Any], path: Path, what: str) -> None:
    if any(value_at(each, path) is not ABSENT for each in values):
        return
    for depth, key in enumerate(path):
        known = {str(name) for each in values if isinstance(each, dict) for name in each}
        if not (values := [found for each in values if (found := value_at(each, (key,))) is not ABSENT]):
            raise CallgymError(f"No {what} has the field {'.'.join(path[: depth + 1])!r}.{suggestion(key, known)}")
