"""A world: an immutable seeded base, and a small overlay of what an episode has written."""

import hashlib
import string
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import msgspec

from callgym.errors import CallgymError, suggestion
from callgym.rollout import Change
from callgym.sim.state.collection import BaseStore, Collection, Records
from callgym.sim.state.diff import ABSENT, Diff, change_between, is_change
from callgym.sim.state.frozen import Record, freeze, to_text
from callgym.sim.state.ordering import OverlayIndex, seeded_ids
from callgym.values.deferred import Deferred

DEFAULT_NOW = 1_768_467_600  # 2026-01-15 09:00 UTC

# None marks a removed record. It keeps its place, so that a cursor that names it still works.
Overlay: TypeAlias = dict[str, dict[str, Record | None]]
Write: TypeAlias = tuple[str, str, Record | None]

# Ids that a service chose are noted in the overlay under this prefix, so they fork and roll back with the records.
_MINTED = "\0"
_NOTED = Record()
_NOTHING: dict[str, Record | None] = {}


@lru_cache(maxsize=256)
def _letter_by_byte(alphabet: str) -> str:
    return (alphabet * 256)[:256]


class World:
    """The state that operations read and write: `world[collection]` is a `Table`.

    Starting, forking and diffing cost in proportion to the changes, whatever the size of the base.
    """

    __slots__ = ("_indexes", "_origin", "_overlay", "_stores", "_undo", "now", "seed")

    def __init__(self, collections: Iterable[Collection], records: Records | None = None, *, now: int = DEFAULT_NOW):
        stores = [BaseStore(collection, {}) for collection in collections]
        self._stores = {store.name: store for store in stores}
        short_names = Counter(store.name.partition(".")[2] for store in stores)
        for store in stores:
            if short_names[short := store.name.partition(".")[2]] == 1:
                self._stores.setdefault(short, store)
        self._origin: Overlay = {}
        self._overlay: Overlay = {}
        self._undo: list[tuple[str, str, Any]] = []
        self._indexes: dict[str, OverlayIndex] = {}
        self.seed = 0
        self.now = now
        """Unix seconds. It moves by one after each call that changes something, so reads never move it."""
        for name, given in (records or {}).items():
            store = self._store(name)
            store.records.update(store.collection.by_id(given))

    def __getitem__(self, collection: Collection | str) -> "Table":
        """A collection's table, by its declaration or name: `shop.orders`, or `orders` if only one service has it."""
        name = collection.name if isinstance(collection, Collection) else collection
        return Table(self, self._stores.get(name) or self._store(name))

    def get(self, collection: Collection, id: str) -> Record | None:
        """Short for `world[collection].get(id)`."""
        name = collection.name
        if name in self._overlay and id in self._overlay[name]:
            return self._overlay[name][id]
        return self._stores[name].records.get(id)

    def _store(self, name: str) -> BaseStore:
        if name not in self._stores:
            raise CallgymError(f"The world has no single collection {name!r}.{suggestion(name, self._stores)}")
        return self._stores[name]

    @property
    def collections(self) -> list[Collection]:
        return [store.collection for name, store in self._stores.items() if name == store.name]

    def fork(self) -> "World":
        """An independent copy, whose diff runs from the same start."""
        twin = World.__new__(World)
        twin._stores = self._stores
        twin._origin = self._origin
        twin._overlay = {name: records.copy() for name, records in self._overlay.items()} if self._overlay else {}
        twin._undo = []
        twin._indexes = {}
        twin.seed = self.seed
        twin.now = self.now
        return twin

    def starting_with(self, records: Records) -> "World":
        """A fork with these records added or replaced, whose diff runs from there."""
        twin = self.fork()
        for name, given in records.items():
            store = self._store(name)
            twin._overlay.setdefault(store.name, {}).update(store.collection.by_id(given))
        twin._origin = {name: written.copy() for name, written in twin._overlay.items()}
        return twin

    def records(self) -> dict[str, list[Record]]:
        """Every record. `World(collections, world.records())` turns a history built by calls into a seeded base."""
        return {collection.name: list(self[collection]) for collection in self.collections}

    def diff(self) -> Diff:
        """What has changed since the start, without the bookkeeping fields."""
        diff = Diff()
        for name, id, before, after in self.written():
            if change := change_between(self._stores[name].collection, id, before, after):
                diff.append(change)
        return diff

    def written(self) -> list[tuple[str, str, Record | None, Record | None]]:
        """Each record written, as its collection, id, and whole value at the start and now."""
        found = []
        for name, records in self._overlay.items():
            if name[0] != _MINTED:
                origin, base = self._origin.get(name, _NOTHING), self._stores[name].records
                for id, after in records.items():
                    before = origin[id] if id in origin else base.get(id)
                    if before is not after:
                        found.append((name, id, before, after))
        return found

    def fingerprint(self) -> str:
        """A hash of the diff. It does not depend on the order in which the changes were made."""
        changes = sorted(self.diff(), key=lambda change: (change.collection, change.id))
        return hashlib.blake2b(msgspec.json.encode(changes, order="sorted"), digest_size=8).hexdigest()

    def minted(self) -> set[str]:
        """The ids that services chose for new records. Goals match these up to renaming."""
        return {id for name, ids in self._overlay.items() if name[0] == _MINTED for id in ids}

    def savepoint(self) -> int:
        """A mark for `rollback`, good until the current call ends."""
        return len(self._undo)

    def rollback(self, savepoint: int = 0) -> None:
        while len(self._undo) > savepoint:
            name, id, previous = self._undo.pop()
            self._indexes.pop(name, None)
            if previous is not ABSENT:
                self._overlay[name][id] = previous
                continue
            del self._overlay[name][id]
            if not self._overlay[name]:
                del self._overlay[name]

    def commit(self) -> tuple[Sequence[Change], list[Write]]:
        """End a call, and return what it changed and the writes with which `apply` can redo it."""
        writes: list[Write] = []
        versions = []
        seen = set()
        for name, id, before in self._undo:
            if (name, id) in seen:
                continue
            seen.add((name, id))
            after = self._overlay[name][id]
            writes.append((name, id, after))
            if name[0] != _MINTED:
                store = self._stores[name]
                version = (store.collection, id, store.records.get(id) if before is ABSENT else before, after)
                if is_change(*version):
                    versions.append(version)
        self._undo.clear()
        if not versions:
            return [], writes
        self.now += 1
        return Deferred(lambda: [change for each in versions if (change := change_between(*each))]), writes

    def apply(self, writes: Iterable[Write]) -> None:
        for write in writes:
            self._write(*write)
        self.commit()

    def is_written_as(self, other: "World") -> bool:
        """Whether two worlds of one start hold exactly the same records, with the same ids."""
        if self._overlay.keys() != other._overlay.keys():
            return False
        for name, records in self._overlay.items():
            theirs = other._overlay[name]
            if records.keys() != theirs.keys():
                return False
            # By their text, which is mostly at hand, and which does not take true for 1 as `==` does.
            for id, record in records.items():
                if record is not theirs[id] and to_text(record) != to_text(theirs[id]):
                    return False
        return True

    def _write(self, name: str, id: str, record: Record | None) -> None:
        records = self._overlay.get(name)
        if records is None:
            records = self._overlay[name] = {}
        self._undo.append((name, id, records.get(id, ABSENT)))
        records[id] = record
        if name in self._indexes:
            self._indexes[name].note(id, record)


class Table:
    """One collection of one world. Records are read-only dicts, and iterate in order of creation."""

    __slots__ = ("_store", "_world")

    def __init__(self, world: World, store: BaseStore) -> None:
        self._world = world
        self._store = store

    @property
    def collection(self) -> Collection:
        return self._store.collection

    def get(self, id: str) -> Record | None:
        written = self._world._overlay.get(self._store.name, _NOTHING)
        return written[id] if id in written else self._store.records.get(id)

    def __getitem__(self, id: str) -> Record:
        # As `get`, without the extra call: this is the hottest line of most services.
        written = self._world._overlay.get(self._store.name, _NOTHING)
        if (record := written[id] if id in written else self._store.records.get(id)) is None:
            raise KeyError(f"{self._store.name} has no record {id!r}")
        return record

    def __contains__(self, id: str) -> bool:
        return self.get(id) is not None

    def __iter__(self) -> Iterator[Record]:
        return self.scan()

    def __len__(self) -> int:
        base = self._store.records
        written = self._world._overlay.get(self._store.name, _NOTHING)
        return len(base) + sum((record is not None) - (id in base) for id, record in written.items())

    def where(self, index: str, key: Hashable) -> list[Record]:
        """The records whose field, or declared index, has this value. A list field is found by any of its items."""
        if self._store.name in self._world._overlay:
            return list(self.scan(index, key))
        return list(map(self._store.records.__getitem__, self._store.ids_where(index, key)))

    def scan(
        self, index: str | None = None, key: Hashable = None, *, after: str | None = None, reverse: bool = False
    ) -> Iterator[Record]:
        """The records of `where`, lazily, so that a page costs only its length. `after` is the id to start after."""
        world, store = self._world, self._store
        if store.name not in world._overlay:
            rank = store.ranks[after] if after is not None else len(store.records) if reverse else -1
            return (found for id in seeded_ids(store, index, key, rank, reverse) if (found := self.get(id)))
        if store.name not in world._indexes:
            world._indexes[store.name] = OverlayIndex(store, world._overlay[store.name])
        return world._indexes[store.name].walk(index, key, after, reverse)

    def new_id(
        self, prefix: str = "", *, length: int = 14, alphabet: str = string.ascii_letters + string.digits
    ) -> str:
        """An unused id, fixed by the seed, the collection and how many it has been given before."""
        world, name = self._world, self._store.name
        taken = world._overlay.get(_MINTED + name, _NOTHING)
        for attempt in range(1000):
            digest = hashlib.shake_128(f"{world.seed}/{name}/{len(taken)}/{attempt}".encode()).digest(length)
            id = prefix + digest.decode("latin-1").translate(_letter_by_byte(alphabet))
            if id not in taken and id not in self._store.records and id not in self:
                world._write(_MINTED + name, id, _NOTED)
                return id
        raise CallgymError(f"{name} has run out of ids of length {length}.")

    def add(self, record: Mapping[str, Any], *, minted: bool = False) -> Record:
        """Store a new record. `minted` says that the service chose its id without `new_id`, as a serial number."""
        id = self._store.collection.id_of(record)
        if id in self:
            raise KeyError(f"{self._store.name} already has a record {id!r}")
        if minted:
            self._world._write(_MINTED + self._store.name, id, _NOTED)
        return self.put(record)

    def put(self, record: Mapping[str, Any]) -> Record:
        """Store a record, in place of any with its id."""
        frozen: Record = freeze(record)
        self._world._write(self._store.name, self._store.collection.id_of(frozen), frozen)
        return frozen

    def update(self, id: str, /, **fields: Any) -> Record:
        """Set some fields of a record, other than its key, and return the new version."""
        for name, value in fields.items():
            if type(value) is not str:
                fields[name] = freeze(value)
        record = Record(self[id], **fields)
        self._world._write(self._store.name, id, record)
        return record

    def remove(self, id: str) -> Record:
        record = self[id]
        self._world._write(self._store.name, id, None)
        return record
