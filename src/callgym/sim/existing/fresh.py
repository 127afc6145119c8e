"""Values that a call makes up, and that a goal so cannot demand: new ids, and readings of the wall clock."""

import datetime
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from callgym.sim.goals.new_ids import is_short_number, series_mark
from callgym.sim.state.frozen import as_in_json, to_text
from callgym.sim.state.world import Table, World
from callgym.values.walk import leaves, map_leaves

PRIVATE = "~private"
"""A bookkeeping collection, for what a world holds of a wrapped state besides its records."""

PLACE = "#"
"""In a list whose items have no ids, they go by their places: `notes#0`."""

Changes = Mapping[str, Mapping[str, dict[str, Any] | None]]
"""By collection and id, each record that a call wrote, or None for one that it removed."""

Masks = dict[Any, str]
"""What records show in place of some values: `<now>` for the time of a call, and `<uuid>` within a text."""

_UUID4 = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}(?![0-9a-f])", re.I)
_TAG = re.compile(r"([A-Za-z]{1,12}[-_:]?)?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")


def masked(record: dict[str, Any], masks: Masks) -> dict[str, Any]:
    return {**map_leaves(record, lambda value: masks.get(value, value)), "id": record["id"]} if masks else record


def clock_readings(records: Iterable[Any], began: float, known: Collection[Any] = ()) -> Masks:
    """Masks for the values in the records that are `known` readings of the clock, or a time from `began` until now."""
    values = {value for record in records for _, value in leaves(record)}
    return {value: "<now>" for value in values if value in known or _is_now(value, began)}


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

    @cached_property
    def _held(self) -> str:
        """The world before the call. An id in it was looked up, and which one it is matters."""
        return "".join(to_text(record) for each in self._world.collections for record in self._world[each])

    def store(self, changes: Changes, masks: Masks, private: Table, by_place: Collection[str] = ()) -> Masks:
        """Write the changes to the world, and return `masks` with the call's own. New ids are noted in `private`.

        `by_place` names collections whose ids are positions, though they may look like serial numbers.
        """
        world = self._world
        written = [record for records in changes.values() for record in records.values()]
        readings = clock_readings(written, self._began)
        masks = masks | {value: mask for value, mask in readings.items() if str(value).lower() not in self._given}
        made: set[str] = set()
        for name, records in changes.items():
            added = {id: record for id, record in records.items() if record is not None and id not in world[name]}
            if self._new_ids is not None:
                found = [(id, "") for id in added if name in self._new_ids]
            else:
                found = [] if name in by_place else list(self._serials(world[name], added))
            found += [(id, rest) for id in added if (rest := self._without_new_uuids(id)) != id]
            for id, series in dict(reversed(found)).items():
                if is_short_number(id):
                    made.add(series_mark(name, id, series))
                elif not re.search(rf"(?<!\w){re.escape(as_in_json(id))}(?!\w)", self._held):
                    made |= {id, series_mark(name, id, series)}
        for text in {value for _, value in leaves(written) if isinstance(value, str)} - made:
            if (rest := self._without_new_uuids(text)) != text:
                # Were a whole sentence renamed, its other words would go unchecked.
                tag = rest.removesuffix("<uuid>")
                if _TAG.fullmatch(tag) and f'"{tag.lower().rstrip("-_:")}"' not in self._given:
                    made.add(text)
                else:
                    masks[text] = rest
        for id in sorted(made):
            if id not in private:
                private.add({"id": id}, minted=True)
        for name, records in changes.items():
            for id, record in records.items():
                if record is None:
                    world[name].remove(id)
                else:
                    world[name].put(masked(record, masks))
        return masks

    def _without_new_uuids(self, text: str) -> str:
        return _UUID4.sub(lambda found: found[0] if _plain(found[0]) in self._known_uuids else "<uuid>", text)

    @cached_property
    def _known_uuids(self) -> set[str]:
        return set(map(_plain, _UUID4.findall(self._given + self._held)))

    def _serials(self, table: Table, added: dict[str, dict[str, Any]]) -> Iterator[tuple[str, str]]:
        """The ids that go on counting where the collection had stopped, such as `ord_8`, with their prefixes."""
        numbered = sorted((parts, id) for id in added if (parts := _numbered(id)))
        taken = [parts for record in (table if numbered else ()) if (parts := _numbered(str(record["id"])))]
        words = {str(value).lower() for _, value in leaves(self._arguments)}
        for (prefix, number), id in numbered:
            # The id may be all that shows what the agent chose in these arguments.
            unshown = words - {str(value).lower() for at, value in leaves(added[id]) if at[0] not in ("id", "id_")}
            last = max((each for before, each in taken if before == prefix), default=None)
            is_next = number == last + 1 if last is not None else not taken and (not unshown or number % 100 < 2)
            may_be_chosen = unshown and (
                unshown == words
                or any(run.lstrip("0") == str(number).lstrip("0") for run in re.findall("[0-9]+", " ".join(unshown)))
                or any(id in self._world[each] for each in self._world.collections)
            )
            if is_next and not may_be_chosen and not prefix.endswith(PLACE):
                yield id, prefix
            taken.append((prefix, number))


def _plain(uuid: str) -> str:
    return uuid.lower().replace("-", "")


def _numbered(id: str) -> tuple[str, int] | None:
    prefix = id.rstrip("0123456789")
    # Digits further up belong to a date or to another record's id.
    is_serial = 0 < len(id) - len(prefix) < 20 and not any(map(str.isdigit, prefix))
    return (prefix, int(id[len(prefix) :])) if is_serial else None
