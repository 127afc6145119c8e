"""Values that a call makes up, and that a goal so cannot demand: new ids, and readings of the wall clock."""

import datetime
import re
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from callgym.sim.state.frozen import to_text
from callgym.sim.state.world import Table, World
from callgym.values.walk import leaves

PRIVATE = "~private"
"""A bookkeeping collection, for what a world holds of a wrapped state besides its records."""

PLACE = "#"
"""In a list whose items have no ids, they go by their places: `notes#0`."""

NOW = "<now>"
"""Stands in a record for the time at which a call ran."""

Changes = Mapping[str, Mapping[str, dict[str, Any] | None]]
"""By collection and id, each record that a call wrote, or None for one that it removed."""

_UUID4 = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}$", re.IGNORECASE)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
_DIGITS = "0123456789"


def masked(record: dict[str, Any], stamps: frozenset[Any]) -> dict[str, Any]:
    """A record with `NOW` in place of each of the `stamps`, unless that is its id."""
    return _masked(record, stamps) | {"id": record["id"]} if stamps else record


def _masked(value: Any, stamps: frozenset[Any]) -> Any:
    if isinstance(value, dict):
        return {name: _masked(item, stamps) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, stamps) for item in value]
    return NOW if value in stamps else value


def clock_readings(records: Iterable[Any], began: float, known: frozenset[Any] = frozenset()) -> frozenset[Any]:
    """The values in the records that are `known` readings of the clock, or a time from `began` until now."""
    values = {value for record in records for _, value in leaves(record)}
    return frozenset(value for value in values if value in known or _is_now(value, began))


def _is_now(value: Any, began: float) -> bool:
    readings: list[float] = []
    if type(value) in (int, float) and 1e9 < value < 1e19:
        readings = [value, value / 1e3, value / 1e9]
    elif isinstance(value, str) and _MOMENT.match(value):
        try:
            moment = datetime.datetime.fromisoformat(value)
            # Without a zone it is local time, or comes from `utcnow`.
            readings = [moment.timestamp(), moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()]
        except (ValueError, OverflowError, OSError):
            return False
    return any(began - 1 <= reading <= time.time() + 1 for reading in readings)


class FreshValues:
    """What one call made up. Create it just before the call runs.

    An id counts as made up only on good evidence. Were a name that the agent chose taken for one, any name would pass.
    """

    def __init__(self, world: World, arguments: dict[str, Any], new_ids: set[str] | None) -> None:
        self._world, self._arguments, self._new_ids = world, arguments, new_ids
        self._began = time.time()

    @cached_property
    def _given(self) -> str:
        return to_text(self._arguments).lower()

    def store(self, changes: Changes, stamps: frozenset[Any], private: Table) -> frozenset[Any]:
        """Write the changes to the world, and return `stamps` with the call's own. New ids are noted in `private`."""
        world = self._world
        written = [record for records in changes.values() for record in records.values()]
        stamps |= {each for each in clock_readings(written, self._began) if str(each).lower() not in self._given}
        ids = {value for _, value in leaves(written) if isinstance(value, str) and self._is_random(value)}
        for name, records in changes.items():
            added = {id: record for id, record in records.items() if record is not None and id not in world[name]}
            if self._new_ids is None:
                ids.update(self._serials(world[name], added))
            elif name in self._new_ids:
                ids.update(id for id in added if not _is_short_number(id))
        for id in sorted(self._unknown(ids)):
            private.add({"id": id}, minted=True)
        for name, records in changes.items():
            for id, record in records.items():
                if record is None:
                    world[name].remove(id)
                else:
                    world[name].put(masked(record, stamps))
        return stamps

    def _is_random(self, value: str) -> bool:
        found = _UUID4.search(value[-36:])
        return found is not None and found[0].lower().replace("-", "") not in self._given.replace("-", "")

    def _serials(self, table: Table, added: dict[str, dict[str, Any]]) -> Iterable[str]:
        """The ids that go on counting where the collection had stopped, such as `ord_8` after `ord_7`."""
        numbered = [(parts, id) for id in added if (parts := _numbered(id)) and not _is_short_number(id)]
        if not numbered:
            return
        taken = [parts for record in table if (parts := _numbered(str(record["id"])))]
        numbers = {run.lstrip("0") for run in re.findall(r"[0-9]+", self._given)}
        words = {str(value).lower() for _, value in leaves(self._arguments)}
        for (prefix, number), id in sorted(numbered):
            last = max((each for before, each in taken if before == prefix), default=None)
            is_next = number == last + 1 if last is not None else not taken
            is_given = str(number).lstrip("0") in numbers or prefix.lower().strip("_-#:/. ") in words - {""}
            # Where no field shows what the agent asked for, the id may be all that does.
            shows_choice = not words or any(str(value).lower() in words for _, value in leaves(added[id]))
            if is_next and shows_choice and not is_given and not prefix.endswith(PLACE):
                yield id
            taken.append((prefix, number))

    def _unknown(self, ids: set[str]) -> set[str]:
        """Those that no record holds yet. Any other was looked up, and which one it is matters."""
        for collection in self._world.collections if ids else ():
            text = "".join(map(to_text, self._world[collection]))
            ids = {id for id in ids if (id if id.isdigit() else to_text([id])[1:-1]) not in text}
        return ids


def _numbered(id: str) -> tuple[str, int] | None:
    prefix = id.rstrip(_DIGITS)
    # Digits further up belong to a date or to another record's id.
    is_serial = 0 < len(id) - len(prefix) < 20 and not any(map(str.isdigit, prefix))
    return (prefix, int(id[len(prefix) :])) if is_serial else None


def _is_short_number(id: str) -> bool:
    """Goals take such a number for a count, so they could not follow a link to it."""
    return id.isdigit() and len(id) < 8
