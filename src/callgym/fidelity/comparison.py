"""Comparing a real response with the simulator's, up to the renaming of ids."""

import re
from collections import Counter
from typing import Any

from callgym.fidelity.differences import Difference
from callgym.fidelity.traffic import Exchange, replaced
from callgym.fidelity.vendor import ReplayState, Vendor
from callgym.openapi.schemas import kind_of
from callgym.values.walk import leaves

_SHORTEST_ID = 8
"""A shorter id is not searched for inside text, where it could match by chance."""


def id_mapping(state: ReplayState, text: str) -> dict[str, str]:
    """The simulator's id for each recorded one in a text."""
    return {real: state.ids[real] for real in state.ids if real in text and len(real) >= _SHORTEST_ID}


def echoes_in(exchange: Exchange) -> dict[tuple[Any, ...], Any]:
    """The sent values that the response shows under the same name, each by the path of its outermost showing."""

    def named(path: tuple[Any, ...], value: Any) -> tuple[str, str]:
        words = [word for step in path for word in re.findall(r"[^\[\]]+", str(step)) if not word.isdigit()]
        return "".join(words[-1:]), str(value).lower()

    wanted, found = Counter(named(*each) for each in leaves(exchange.sent)), {}
    for path, value in sorted(leaves(exchange.answer), key=lambda each: len(each[0])):
        if isinstance(value, str | int | float) and wanted[pair := named(path, value)]:
            wanted[pair] -= 1
            found[path] = value
    return found


class Comparison:
    """The differences between a real response and a simulated one. New pairs of ids are added to `state.ids`."""

    def __init__(self, vendor: Vendor, state: ReplayState, real: Exchange, simulated: Exchange) -> None:
        self._vendor, self._state = vendor, state
        self.differences: list[Difference] = []
        self.values = self.seeded_values = 0
        """The number of values that agree, outside seeded objects and inside them."""
        self.extra_fields: set[str] = set()
        """The fields that only the simulator sends. APIs gain fields over time, so the spec level judges these."""
        self._unequal: list[tuple[str, Any, Any, bool]] = []
        outcomes = [self._outcome(each) for each in (real, simulated)]
        if outcomes[0] != outcomes[1]:
            self._differ("status" if real.response.status != simulated.response.status else "error", *outcomes)
            return
        self._walk("", real.answer, simulated.answer, False)
        if real.response.headers:
            for name, value in vendor.headers(real.response).items():
                if value != (ours := vendor.headers(simulated.response)[name]):
                    self._walk(f"header.{name}", value, ours, False)
        # Last, since a text may hold an id that comes later in the response.
        for place, theirs, ours, seeded in self._unequal:
            renamed = replaced(theirs, id_mapping(state, theirs)) if isinstance(theirs, str) else theirs
            if renamed == ours or vendor.agree(state, place, renamed, ours):
                self._count(seeded)
            else:
                self._differ(place, _shown(theirs), _shown(ours))

    def _outcome(self, exchange: Exchange) -> str:
        if self._vendor.succeeded(exchange.response):
            return str(exchange.response.status)
        return f"{exchange.response.status} {self._vendor.error_code(exchange.answer) or 'refused'}"

    def _differ(self, place: str, real: str, simulated: str) -> None:
        self.differences.append(Difference(place or "body", f"real: {real}; simulated: {simulated}"))

    def _count(self, seeded: bool) -> None:
        self.seeded_values += seeded
        self.values += not seeded

    def _is_ignored(self, place: str) -> bool:
        return place in self._state.ignored or re.search(self._vendor.ignored, place) is not None

    def _walk(self, place: str, real: Any, ours: Any, seeded: bool) -> None:
        if self._is_ignored(place):
            return
        if _kind(real) != _kind(ours):
            self._differ(place, _shown(real), _shown(ours))
        elif isinstance(real, dict):
            self._object(self._vendor.kind_of(real) or place, real, ours, seeded)
        elif isinstance(real, list):
            if len(real) != len(ours):
                self._differ(place, f"{len(real)} items", str(len(ours)))
            for theirs, mine in zip(real, ours, strict=False):
                self._walk(place, theirs, mine, seeded)
        elif real and self._vendor.is_id(place, real):
            self._pair(place, str(real), str(ours))
        elif re.search(self._vendor.volatile_fields, place):
            return
        elif real == ours:
            self._count(seeded)
        else:
            self._unequal.append((place, real, ours, seeded))

    def _object(self, place: str, real: dict[str, Any], ours: dict[str, Any], seeded: bool) -> None:
        if names := {str(real[key]) for key in ("id", "ts", "url") if key in real}:
            seeded = not names.isdisjoint(self._state.seeded)
        lead = f"{place}." if place else ""
        for name, value in real.items():
            if (key := name if name in ours else self._state.ids.get(name)) in ours:
                self._walk(lead + name, value, ours[key], seeded)
            elif not self._is_ignored(lead + name):
                self._differ(lead + name, _shown(value), "absent")
        extra = ours.keys() - real.keys() - {self._state.ids.get(name) for name in real}
        self.extra_fields |= {lead + name for name in extra if not self._is_ignored(lead + name)}

    def _pair(self, place: str, real: str, ours: str) -> None:
        ids = self._state.ids
        if real not in ids and ours and ours not in ids.values():
            ids[real] = ours
        elif ids.get(real) != ours:
            self._differ(place, _shown(real), f"{_shown(ours)}, which stands for another")


def _kind(value: Any) -> str:
    return kind_of(value).replace("integer", "number")


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else f"a list of {len(value)}"
    text = "null" if value is None else repr(value)
    return text if len(text) <= 100 else f"{text[:100]}..."
