"""A service made of Python code whose state can be copied. Each world holds its own copy."""

import marshal
import threading
import time
import warnings
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from operator import is_
from typing import Any, NamedTuple

from callgym.errors import CallgymError
from callgym.sim.api.replies import ToolError
from callgym.sim.api.service import Service
from callgym.sim.existing.calling import Call, Functions, require_known
from callgym.sim.existing.edits import Editor
from callgym.sim.existing.fresh import PRIVATE, FreshValues, Masks, clock_readings, masked
from callgym.sim.existing.json_form import key_text
from callgym.sim.existing.layout import VALUES, Layout, RecordForm, ignored_fields, parts_of
from callgym.sim.existing.outside import is_lent
from callgym.sim.existing.pickling import Packer, dumps, loads
from callgym.sim.state.collection import Records
from callgym.sim.state.frozen import Record, freeze, same, to_text
from callgym.sim.state.world import World

_STATE, _ORDER = "state", "~order"
_KEPT_BYTES, _KEPT_COPIES = 32_000_000, 256
_WATCHED_CALLS = 8
"""How many calls of each tool must work and leave the user's own state alone, before it is trusted to."""


class _Entry(NamedTuple):
    mark: bytes
    record: Record


class _Version(dict[str, Any]):
    """One value of the state, which never changes. A world holds it in a record, where it reads as `{}`."""

    def __init__(self, packed: bytes, entries: dict[str, dict[str, _Entry]], masks: Masks) -> None:
        self.packed, self.entries, self.masks = packed, entries, masks
        """The exact state; the records that show it, by collection and id; and what they show for made-up values."""


class CopiedService(Service):
    """What `wrap` makes of a state that can be copied.

    A call runs on an object that no other call holds, loaded from the world's version of the state. If its bytes are
    the same afterwards, the object is kept for the next call on that version. If not, they are the new version.

    Args:
        lend: Given a copy, gives the state that the functions will use, for as long as a call lasts.
        takes_state: Whether that is their first argument.
    """

    def __init__(
        self,
        name: str,
        functions: Functions,
        state: Any,
        *,
        lend: Callable[[Any], AbstractContextManager[Any]],
        takes_state: bool,
        bookkeeping: set[str],
        new_ids: set[str] | None,
    ) -> None:
        super().__init__(name)
        self._lend, self._takes_state = lend, takes_state
        # A module's own containers are lent to each call, so there it is only their items that none may change.
        self._given = state if takes_state else [each.copy() if is_lent(each) else each for each in state.values()]
        self._watched, self._escaped = Counter[str](), set[str]()
        self._layout = Layout(name, state, bookkeeping)
        require_known("new_ids", new_ids or (), self._layout.keys)
        self._new_ids = None if new_ids is None else {f"{name}.{each}" for each in new_ids}
        self._shown = {
            each: self.collection(each, bookkeeping=ignored_fields(bookkeeping, each)) for each in self._layout.keys
        }
        self._shown[VALUES] = self.collection(VALUES)
        self._order = self.collection(_ORDER)
        self._private = self.collection(PRIVATE, bookkeeping=True)
        first = self._dumps(state, "The state")
        self._packer = Packer(first)
        entries = self._entries(loads(first), {})
        # A call that comes at once could not tell these from its own readings.
        masks = clock_readings((entry.record for held in entries.values() for entry in held.values()), time.time())
        for held in entries.values():
            held.update({id: _Entry(mark, freeze(masked(record, masks))) for id, (mark, record) in held.items()})
        self._first = _Version(self._packer.pack(first), entries, masks)
        self.initial_records = {self._private.name: []} | {
            self._shown[each].name: [entry.record for entry in held.values()] for each, held in entries.items()
        }
        self._lock = threading.Lock()
        self._most_kept = max(2, min(_KEPT_COPIES, _KEPT_BYTES // len(first)))
        self._idle: OrderedDict[int, tuple[_Version, Any, bytes]] = OrderedDict()
        self._edited: OrderedDict[Any, tuple[_Version, _Version]] = OrderedDict()
        functions.declare(self, self._run, skip=takes_state)

    def _run(self, world: World, tool: str, arguments: dict[str, Any], call: Call) -> Any:
        version = self._version_in(world)
        with self._lock:
            _, copy, before = self._idle.pop(id(version), (None, None, None))
        if before is None:
            copy = loads(self._packer.unpack(version.packed))
        with self._lend(copy) as state:
            # Loading may reorder a set, so the bytes to compare with are those of this very object.
            before = before or dumps(state)
            fresh = FreshValues(world, arguments, self._new_ids)
            given = self._dumps(self._given, "The state") if self._watched[tool] < _WATCHED_CALLS else None
            result = call(state) if self._takes_state else call()
            if given and given != dumps(self._given):
                self._escaped.add(tool)
            if tool in self._escaped:
                raise CallgymError(
                    f"{tool} changes the state that wrap was given, and not the episode's copy. Have it reach its data "
                    "only through that state, or use `reset=` and `snapshot=`."
                )
            self._watched[tool] += not isinstance(result, ToolError)
            after = self._dumps(state, f"The state that {tool} leaves")
            if after != before and not isinstance(result, ToolError):
                shown = None if self.operations[tool].writes else world.diff()
                self._store(world, version, self._entries(state, version.entries), after, fresh)
                if shown is not None and shown != (now := world.diff()):
                    place = next(each for each in [*now, *shown] if each not in shown or each not in now)
                    advice = "Add it to `writes=`, or name what it changes in `bookkeeping=`."
                    warnings.warn(f"{tool} changes {place.collection} {place.id}. {advice}", stacklevel=1)
        # An object that has been written to is never used again: it may now hold one of the module's own lists.
        if after == before:
            self._keep(self._idle, id(version), (version, copy, before), self._most_kept)
        if isinstance(result, ToolError):
            raise result
        return result

    def _keep(self, cache: OrderedDict[Any, Any], key: Any, value: Any, most: int) -> None:
        with self._lock:
            cache[key] = value
            cache.move_to_end(key)
            if len(cache) > most:
                cache.popitem(last=False)

    def _dumps(self, state: Any, what: str) -> bytes:
        try:
            return dumps(state)
        except Exception as error:
            place = next((f" in {key_text(key)!r}" for key, part in parts_of(state).items() if _fails(part)), "")
            raise CallgymError(
                f"{what} cannot be copied{place}: {error}. Keep that out of the state of {self.name}, or wrap the "
                "functions with `reset=` and `snapshot=`, which cannot fork."
            ) from None

    def _entries(self, state: Any, known: dict[str, dict[str, _Entry]]) -> dict[str, dict[str, _Entry]]:
        """The entries for a state. They share with those `known` all that is the same."""
        items = self._layout.items(state)
        form, found = RecordForm(items), {}
        for name, held in items.items():
            old, entries = known.get(name, {}), {}
            for id, (_, value) in held.items():
                mark, entry = form.mark(name, value), old.get(id)
                if entry is None or entry.mark != mark:
                    entry = _Entry(mark, freeze(form.record(name, id, value)))
                entries[id] = entry
            is_same = len(old) == len(entries) and all(map(is_, old.values(), entries.values()))
            found[name] = old if is_same else entries
        return found

    def _store(
        self, world: World, old: _Version, entries: dict[str, dict[str, _Entry]], state: bytes, fresh: FreshValues
    ) -> None:
        changes: dict[str, dict[str, Any]] = {}
        for name, held in entries.items():
            if held is not (was := old.entries[name]):
                written = {
                    id: _after(name, id, was.get(id), entry) for id, entry in held.items() if entry is not was.get(id)
                }
                table = world[self._shown[name]]
                changes[table.collection.name] = {id: None for id in was if id not in held and id in table} | {
                    id: record for id, record in written.items() if not same(table.get(id), masked(record, old.masks))
                }
        private = world[self._private]
        masks = fresh.store(changes, old.masks, private)
        for name, held in entries.items():
            was, table = old.entries[name], world[self._shown[name]]
            for id, entry in held.items() if held is not was else ():
                if entry is not was.get(id):
                    held[id] = _Entry(entry.mark, table[id])
        for name in self._layout.lists:
            if entries[name] is not old.entries[name]:
                self._store_order(world, name, list(entries[name]))
        private.put(Record(id=_STATE, version=_Version(self._packer.pack(state), entries, masks)))

    def _store_order(self, world: World, name: str, ids: list[str]) -> None:
        """Show the order of a list, while that is not the order in which its items were added."""
        if ids != [str(record["id"]) for record in world[self._shown[name]]]:
            world[self._order].put({"id": name, "ids": ids})
        elif name in world[self._order]:
            world[self._order].remove(name)

    def _version_in(self, world: World) -> _Version:
        """The world's version of the state, with any records that were written from outside, such as a task's own."""
        version = (world[self._private].get(_STATE) or Record()).get("version")
        version = version if isinstance(version, _Version) else self._first
        edits: dict[tuple[str, str], Record | None] = {}
        for name, collection in self._shown.items():
            records, entries = list(world[collection]), version.entries[name]
            if len(records) == len(entries) and all(map(is_, records, (each.record for each in entries.values()))):
                continue
            held = {str(record["id"]): record for record in records}
            edits |= {(name, id): None for id in entries if id not in held and name != VALUES}
            edits |= {
                (name, id): new for id, new in held.items() if id not in entries or not same(entries[id].record, new)
            }
        if not edits:
            return version
        key = (id(version), *((place, to_text(record)) for place, record in edits.items()))
        known = self._edited.get(key) or (version, self._with_edits(version, edits))
        self._keep(self._edited, key, known, _KEPT_COPIES)
        return known[1]

    def _with_edits(self, version: _Version, edits: dict[tuple[str, str], Record | None]) -> _Version:
        state = loads(self._packer.unpack(version.packed))
        editor = Editor(self._layout, state)
        for (name, id), record in edits.items():
            try:
                if record is not None:
                    editor.put(name, id, record)
            except (ValueError, TypeError, LookupError, ArithmeticError) as error:
                raise CallgymError(f"Record {id!r} does not fit {self.name}.{name}: {error}.") from None
        for name in self._layout.keys:
            if gone := [id for (each, id), record in edits.items() if each == name and record is None]:
                editor.remove(name, gone)
        entries = {name: held.copy() for name, held in self._entries(state, version.entries).items()}
        for (name, id), record in edits.items():
            if (id in entries[name]) != (record is not None):
                raise CallgymError(
                    f"Record {id!r} does not fit {self.name}.{name}, whose ids would then be "
                    f"{', '.join(list(entries[name])[-3:])}. Items without an `id` go by their places."
                )
            if record is not None:
                entries[name][id] = _Entry(entries[name][id].mark, record)
        return _Version(self._packer.pack(dumps(state)), entries, version.masks)

    def starting_records(self, given: Records, uses: Counter[str]) -> Records:
        """A suite's records, on top of the state's own. Those of a whole world are left as they are.

        `uses` counts the suite's collections by their names without the service.
        """
        if self._private.name in given:
            return given
        records = dict(given)
        for short, collection in self._shown.items():
            own = records.pop(collection.name if collection.name in records or uses[short] > 1 else short, ())
            first = {id: entry.record for id, entry in self._first.entries[short].items()}
            records[collection.name] = list((first | collection.by_id(own)).values())
        return records


def with_wrapped_states(services: Collection[Service], records: Records) -> Records:
    """A suite's records, with those that each copied state begins with."""
    uses = Counter(name for service in services for name in service.collections)
    for service in services:
        if isinstance(service, CopiedService):
            records = service.starting_records(records, uses)
    return records


def _after(collection: str, id: str, old: _Entry | None, new: _Entry) -> dict[str, Any]:
    """The record after a call. A field that the call left alone stays as a task wrote it, or left it out."""
    if old is None:
        return new.record
    was = RecordForm({}).record(collection, id, marshal.loads(old.mark))
    kept = {name for name, value in new.record.items() if name in was and same(was[name], value)}
    fields = {name: value for name, value in new.record.items() if name not in kept or name in old.record}
    return fields | {name: value for name, value in old.record.items() if name in kept or name not in was | fields}


def _fails(part: Any) -> bool:
    try:
        dumps(part)
    except Exception:
        return True
    return False
