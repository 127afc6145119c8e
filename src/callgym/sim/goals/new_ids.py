"""Which ids may stand for a new one, where it is only a guess that the service made it, as with wrapped code."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any

from callgym.rollout import Change
from callgym.sim.checks import Check
from callgym.sim.goals.reference import Solution
from callgym.sim.patterns import AnyOrder, Created, Names, Pattern, fits, shown
from callgym.sim.state.diff import ABSENT, Path, value_at
from callgym.sim.state.frozen import to_text


def series_mark(collection: str, id: str, series: str) -> str:
    """What a service mints to say that it made a record's id, as one of a series such as `ord_`."""
    return to_text([collection, id]) + series


def is_short_number(id: str) -> bool:
    """Goals take such a number for a count, so they cannot follow a link to it."""
    return id.isdigit() and len(id) < 8


class InSeries(Pattern):
    """The reference's own id, or another that the service made in the same series."""

    def __init__(self, collection: str, id: str, series: str) -> None:
        self._collection, self._id, self._series = collection, id, series

    def fits(self, actual: Any, names: Names) -> bool:
        return str(actual) == self._id or series_mark(self._collection, str(actual), self._series) in names.minted

    def __repr__(self) -> str:
        return f"<new {self._id}>"


class EndsInAnyOrder(Pattern):
    """A list whose last items may be in any order."""

    def __init__(self, items: list[Any], fixed: int) -> None:
        self._items, self._fixed = items, fixed

    def fits(self, actual: Any, names: Names) -> bool:
        at, items = self._fixed, self._items
        return isinstance(actual, list) and fits([items[:at], AnyOrder(items[at:])], [actual[:at], actual[at:]], names)

    def __repr__(self) -> str:
        return shown(self._items)


class MarkedIds:
    """The new ids of a reference that their service gave a `series_mark`."""

    def __init__(self, solution: Solution, minted: Collection[str], checks: Sequence[Check]) -> None:
        self._solution, self._checks = solution, checks
        self._marks = [each for each in minted if each.startswith("[")]

    def patterns(self, change: Change, fields: dict[Path, Any]) -> dict[Path, Any]:
        """The expected fields of a record that the reference wrote, with patterns for such ids."""
        if not self._marks:
            return fields
        fields = {
            path: _in_order_of_creation(value, self._made_with(change, path)) if type(value) is list else value
            for path, value in fields.items()
        }
        if ("id",) in fields and (series := self._series(change)) is not None and not self._may_be_linked(change):
            fields["id",] = InSeries(change.collection, change.id, series)
        return fields

    def _made_with(self, holder: Change, path: Path) -> list[str]:
        """The ids that were made by the calls that wrote a field, in order."""
        place = (holder.collection, holder.id)
        return [
            made.id
            for call in self._solution.changes
            if any((each.collection, each.id) == place and value_at(each.after, path) is not ABSENT for each in call)
            for made in call
            if self._series(made) is not None
        ]

    def _series(self, change: Change) -> str | None:
        start = series_mark(change.collection, change.id, "")
        found = (mark.removeprefix(start) for mark in self._marks if mark.startswith(start))
        return next(found, None) if change.kind == "added" else None

    def _may_be_linked(self, added: Change) -> bool:
        """Whether its id is a short number that also occurs elsewhere, where renaming would not reach it."""
        if not is_short_number(added.id):
            return False
        written = [
            {**(each.after or {}), "id": None} if each == added else each.after for each in self._solution.world.diff()
        ]
        text = repr([written, self._checks]).replace("\\n", " ")
        return "${" in text or bool(re.search(rf"(?<![^\W_]){added.id}(?![^\W_])", text))


def _in_order_of_creation(value: list[Any], made: list[str]) -> Any:
    """A list that got each new id as it was made, such as a user's orders, shows only in which order that was."""
    last = takewhile(lambda item: isinstance(item, Created) and item.label in made, reversed(value))
    places = [made.index(item.label) for item in last]
    is_so = len(places) > 1 and places == sorted(places, reverse=True)
    return EndsInAnyOrder(value, len(value) - len(places)) if is_so else value
