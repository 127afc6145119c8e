"""A service whose one state lives outside the world, and is reached through `reset` and `snapshot`."""

import inspect
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from callgym.errors import CallgymError
from callgym.sim.api.service import Service
from callgym.sim.existing.calling import Call, require_known, wait
from callgym.sim.existing.fresh import PRIVATE, FreshValues, Masks, clock_readings, masked
from callgym.sim.existing.json_form import snapshot_form
from callgym.sim.existing.layout import VALUES, ignored_fields, is_id_counter
from callgym.sim.state.collection import Collection, Records
from callgym.sim.state.diff import is_change
from callgym.sim.state.frozen import same, to_text
from callgym.sim.state.world import World

State = dict[str, dict[str, dict[str, Any]]]
"""Records, by collection and id."""


class ResetError(CallgymError):
    """`reset` left a change in place."""


class LiveService(Service):
    """A service with one live state, which it copies into the world after each call."""

    why_no_forks = (
        "wraps functions with a single state, which `reset=` restores. If that state can be copied, give wrap the "
        "object, `state=` or `global_state=` instead."
    )

    def __init__(
        self,
        name: str,
        reset: Callable[..., Any],
        snapshot: Callable[[], Any],
        *,
        bookkeeping: set[str],
        new_ids: set[str] | None,
    ) -> None:
        super().__init__(name)
        self._reset, self._snapshot, self._bookkeeping = reset, snapshot, bookkeeping
        self._new_ids = None if new_ids is None else {f"{name}.{each}" for each in new_ids}
        self._masks: Masks = {}
        self._by_place: set[str] = set()
        self._records = ""
        self._first: State = {}
        self._last: State = {}
        """The last episode's records as text, and its state at the start and after its latest call."""
        self._missed: list[tuple[str, str]] = []
        self.start: World | None = None
        """The start of the episode whose state it holds, in whichever suite."""

    def restart(self, records: Records) -> tuple[list[Collection], Records]:
        """Reset the user's state, and return it as a world's collections and records."""
        self.start, began = None, time.time()
        given = [msgspec.to_builtins(records)] if inspect.signature(self._reset).parameters else []
        text = to_text(given)
        wait(self._reset(*given))
        state = self._state(is_first=True)
        self._require_undone(state, is_same_start=text == self._records)
        self._records, self._first, self._last = text, state, state
        require_known("new_ids", self._new_ids or (), state)
        self._masks = clock_readings(state.values(), began, self._masks)
        shown = {name: [masked(record, self._masks) for record in held.values()] for name, held in state.items()}
        return [*map(self._collection, state), Collection(f"{self.name}.{PRIVATE}", bookkeeping=True)], shown

    def _require_undone(self, state: State, is_same_start: bool) -> None:
        """Raise if a change of the last episode is still there. A goal may then be met before the agent has begun."""
        moved = set(self._differences(self._last, state))
        changed = self._missed or (self._differences(self._first, self._last) if is_same_start else ())
        short = [name.partition(".")[2] for name in state]
        self._missed = [place for place in changed if place not in moved and not is_id_counter(place[1], short)]
        for name, id in self._missed:
            raise ResetError(
                f"reset did not undo the calls of the last episode: {name} {id} is as they left it. Have reset put "
                "back all that the snapshot shows."
            )

    def changed_since_last_call(self) -> str | None:
        """A record that has changed with no call of this service, if there is one."""
        return next((f"{name} {id}" for name, id in self._differences(self._last, self._state())), None)

    def _differences(self, one: State, other: State) -> Iterator[tuple[str, str]]:
        for name in one | other:
            before, after, collection = one.get(name, {}), other.get(name, {}), self._collection(name)
            yield from ((name, id) for id in before | after if _differ(collection, id, before.get(id), after.get(id)))

    def _collection(self, name: str) -> Collection:
        return Collection(name, bookkeeping_fields=frozenset(ignored_fields(self._bookkeeping, name.partition(".")[2])))

    def run(self, world: World, tool: str, arguments: dict[str, Any], call: Call) -> Any:
        fresh = FreshValues(world, arguments, self._new_ids)
        # An error is returned, not raised: whatever the function did before it failed has really happened.
        result = call()
        self._last = self._state()
        changes: dict[str, dict[str, Any]] = {}
        for name, records in self._last.items():
            table = world[name]
            changes[name] = {record["id"]: None for record in table if record["id"] not in records} | {
                id: record for id, record in records.items() if not same(table.get(id), masked(record, self._masks))
            }
        self._masks = fresh.store(changes, self._masks, world[f"{self.name}.{PRIVATE}"], self._by_place)
        return result

    def _state(self, *, is_first: bool = False) -> State:
        """The snapshot as records. An episode's first one fixes its collections."""
        snapshot = snapshot_form(wait(self._snapshot()))
        if not isinstance(snapshot, Mapping):
            raise CallgymError(f"The snapshot of {self.name} must be a mapping, not {type(snapshot).__name__}.")
        state: State = {name: {} for name in ([f"{self.name}.{VALUES}"] if is_first else self._last)}
        for key, value in snapshot.items():
            name = f"{self.name}.{key}"
            if key in self._bookkeeping:
                continue
            if isinstance(value, dict | list) and (is_first or name in state):
                items = value if isinstance(value, dict) else self._by_id(name, value)
                state.setdefault(name, {}).update({id: {**_as_record(item), "id": id} for id, item in items.items()})
            else:
                state[f"{self.name}.{VALUES}"][key] = {"id": key, "value": value}
        return state

    def _by_id(self, name: str, items: list[Any]) -> dict[str, Any]:
        found = {str(item["id"]): item for item in items if isinstance(item, dict) and "id" in item}
        if len(found) == len(items):
            return found
        self._by_place.add(name)
        return {str(place): item for place, item in enumerate(items)}


def _differ(collection: Collection, id: str, before: Any, after: Any) -> bool:
    return before != after and is_change(collection, id, before, after)


def _as_record(item: Any) -> dict[str, Any]:
    return item if isinstance(item, dict) else {"value": item}
