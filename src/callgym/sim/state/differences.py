"""The smallest parts in which two JSON values differ, for showing to a person."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

from callgym.sim.state.diff import ABSENT
from callgym.sim.state.frozen import same

_MAX_ALIGNED = 500
"""Longer lists are compared item by item, since aligning them takes quadratic time."""


class Difference(NamedTuple):
    """`path` is as in `items[2].price`. A side that has no value there is `ABSENT`."""

    path: str
    before: Any
    after: Any


def differences(before: Any, after: Any, path: str = "") -> Iterator[Difference]:
    """Lists are aligned first, so an item put in at the front is one difference, and shifts no other."""
    if same(before, after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for name in {**before, **after}:
            inner = f"{path}.{name}" if path else name
            yield from differences(before.get(name, ABSENT), after.get(name, ABSENT), inner)
    elif isinstance(before, list) and isinstance(after, list):
        for old, new in _paired(before, after):
            sides = (ABSENT if old is None else before[old], ABSENT if new is None else after[new])
            yield from differences(*sides, f"{path}[{old if new is None else new}]")
    else:
        yield Difference(path, before, after)


def _paired(before: list[Any], after: list[Any]) -> Iterator[tuple[int | None, int | None]]:
    if max(len(before), len(after)) > _MAX_ALIGNED:
        yield from zip_longest(range(len(before)), range(len(after)))
        return
    matcher = SequenceMatcher(None, [*map(repr, before)], [*map(repr, after)], autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        yield from zip_longest(range(old_start, old_end), range(new_start, new_end))
