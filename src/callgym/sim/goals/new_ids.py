"""Which ids may stand for a new one, where it is only a guess that the service made it, as with wrapped code."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from callgym.rollout import Change
from callgym.sim.checks import Check
from callgym.sim.patterns import Names, Pattern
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


def in_series(
    added: Change, minted: Collection[str], diff: Sequence[Change], checks: Sequence[Check]
) -> InSeries | None:
    """The pattern for the id of a record that the reference added, if the service marked it."""
    start = series_mark(added.collection, added.id, "")
    mark = next((each for each in minted if each.startswith(start)), None)
    if mark is None:
        return None
    if is_short_number(added.id):
        # The same number anywhere else may be a link to it, and would point at another record after renaming.
        others = [each.after for each in diff if each is not added]
        text = repr([others, {**(added.after or {}), "id": None}, checks]).replace("\\n", " ")
        if "${" in text or re.search(rf"(?<![^\W_]){added.id}(?![^\W_])", text):
            return None
    return InSeries(added.collection, added.id, mark.removeprefix(start))
