"""A user's corrections to what is inferred from a spec: reading them, and finding the one for a path or operation."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import msgspec
from msgspec import Struct

from callgym.apis.inferred.service.model import Place, Resource
from callgym.apis.inferred.service.naming import PARAM, segments
from callgym.errors import CallgymError, suggestion
from callgym.files.documents import shaped
from callgym.openapi import Endpoint, Spec
from callgym.sim.patterns import shown

LEAVE_OUT = "leave_out"
_WORDS = ("null", "true", "false")


class Entry(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """What one line says of a path or an operation. docs/openapi.md explains each key."""

    id: str | None = None
    same_as: str | None = None
    separate: bool = False
    links: dict[str, str | None] = {}
    members: str | None = None
    fields: dict[str, str | None] = {}
    replaces: bool | None = None
    sets: dict[str, Any] = {}
    only_from: dict[str, Any] | list[Any] | str | bool | int | None = msgspec.field(default=None, name="from")
    leave_out: bool = False


_OF_PATHS = ("id", "same_as", "separate", "links", "members")
_OF_OPERATIONS = ("replaces", "sets", "from")
_ALLOWED_BESIDE = {LEAVE_OUT: (), "members": ("same_as",), "same_as": ("id", "links", "fields", "members")}
NOTHING = Entry()


def collection_of(parts: Place) -> Place:
    """The segments of a collection's path, given those or the segments of its records' path."""
    return parts[:-1] if parts[-1:] == (PARAM,) else parts


def line(key: str, entry: Any) -> str:
    """One line of a corrections file."""
    return f"{_yaml(key, is_key=True)}: {_yaml(entry)}"


def _yaml(value: Any, *, is_key: bool = False) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(name)}: {_yaml(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    plain = r"[A-Za-z_/]([\w /.{}-]*[\w/}])?" if is_key else r"([A-Za-z_/]|\.\./)[\w/.-]*"
    is_plain = isinstance(value, str) and re.fullmatch(plain, value, re.ASCII) and value.lower() not in _WORDS
    return value if is_plain else json.dumps(value, ensure_ascii=False)


class Corrections:
    """Entries by path, by a resource's name, by route or by operationId."""

    def __init__(self, spec: Spec, entries: Mapping[str, Any], source: str) -> None:
        self._spec, self._source = spec, source
        self.given = entries
        self._by_path: dict[Place, Entry] = {}
        self._by_route: dict[str, Entry] = {}
        self._by_name: dict[str, Entry] = {}
        self._keys: dict[int, str] = {}
        self._left_out: list[Place] = []
        self._used: set[int] = set()
        endpoints = spec.endpoints.values()
        self._ends = {segments(each.path) for each in endpoints}
        pieces = [each.path.split("/") for each in endpoints]
        starts = ("/".join(each[:end]) or "/" for each in pieces for end in range(1, len(each) + 1))
        self._paths = {segments(start): start for start in starts}
        routes = {(each.method, segments(each.path)): each.route for each in reversed([*endpoints])}
        named = {name: each.route for each in endpoints if each.id for name in (each.id, each.tool_name)}
        for key, given in entries.items():
            key, entry = str(key), self._entry(str(key), given)
            method, _, path = " ".join(key.split()).partition(" ")
            route = key if key in spec.endpoints else named.get(key) or routes.get((method.upper(), self.parts(path)))
            if route:
                self._add(self._by_route, route, entry, _OF_PATHS, "a path")
            elif not key.startswith("/"):
                self._add(self._by_name, key, entry, (), "")
            elif (parts := self.parts(key)) not in self._paths:
                self.fail(entry, f"the spec has no such path.{suggestion(key, self._paths.values())}")
            elif entry.leave_out:
                self._left_out.append(parts)
            else:
                self._add(self._by_path, self._collection(parts), entry, _OF_OPERATIONS, "an operation")

    def _entry(self, key: str, given: Any) -> Entry:
        """One line, which must not say two things that exclude each other."""
        if given not in (None, LEAVE_OUT) and not isinstance(given, Mapping):
            hint = suggestion(key, ("spec", "records")) if key.lower().startswith(("spec", "record")) else ""
            raise CallgymError(f"{self._source}: {key}: write `{LEAVE_OUT}` or a mapping, not {shown(given)}.{hint}")
        entry = shaped({LEAVE_OUT: True} if given == LEAVE_OUT else given or {}, Entry, f"{self._source}: {key}")
        self._keys[id(entry)] = key
        said = msgspec.to_builtins(entry).keys()
        for name, allowed in _ALLOWED_BESIDE.items():
            if name in said and (others := said - {name, *allowed}):
                self.fail(entry, f"`{min(others)}` cannot go with `{name}`.")
        if entry.only_from in ([], {}):
            self.fail(entry, "`from` needs at least one state.")
        return entry

    def _add(self, table: dict[Any, Entry], key: Any, entry: Entry, wrong: Iterable[str], belongs_to: str) -> None:
        if table.setdefault(key, entry) is not entry:
            self.fail(entry, f"{self._keys[id(table[key])]} is about the same thing. Put the two on one line.")
        for name in msgspec.to_builtins(entry).keys() & set(wrong):
            self.fail(entry, f"`{name}` belongs to {belongs_to}.")

    def parts(self, path: str) -> Place:
        """A path's segments, which may be written with the spec's base path or without."""
        parts, base = segments(path), segments(self._spec.base_path)
        return parts[len(base) :] if parts not in self._paths and parts[: len(base)] == base else parts

    def _collection(self, parts: Place) -> Place:
        """A path's collection. `/repos/{owner}` is one itself, where `/repos/{owner}/{repo}` is a record."""
        return parts if (*parts, PARAM) in self._ends else collection_of(parts)

    def fail(self, entry: Entry, cause: str) -> NoReturn:
        raise CallgymError(f"{self._source}: {self._keys[id(entry)]}: {cause}")

    def require_field(self, entry: Entry, name: str, known: Iterable[str], of: str) -> None:
        if name not in (known := list(known)):
            self.fail(entry, f"{of} has no {name!r}.{suggestion(name, known)}")

    def speaks_of(self, key: str, name: str = "") -> bool:
        """Whether there is an entry for a route, or for a collection's path or its resource's name."""
        return key in self._by_route or (key.startswith("/") and self.of_path(segments(key), name) is not NOTHING)

    def acts_under(self, parts: Place) -> bool:
        """Whether an operation just below a path is said to set something, so that the path must hold a record."""
        acts = (self._spec.endpoints[route] for route, entry in self._by_route.items() if entry.sets or entry.fields)
        return any(segments(each.path)[:-1] == parts for each in acts)

    def leaves_out(self, endpoint: Endpoint) -> bool:
        parts = segments(endpoint.path)
        return self.of_operation(endpoint).leave_out or any(parts[: len(each)] == each for each in self._left_out)

    def of_operation(self, endpoint: Endpoint) -> Entry:
        return self._by_route.get(endpoint.route, NOTHING)

    def of_path(self, parts: Place, name: str = "") -> Entry:
        """The entry for a collection's path, or for the name of the resource there."""
        return self._by_path.get(parts) or self._by_name.get(name, NOTHING)

    def applied(self, entry: Entry) -> Entry:
        """Note that an entry has met the resource or the members that it is about."""
        self._used.add(id(entry))
        return entry

    def partners(self, parts: Place) -> list[tuple[Entry, str]]:
        """The paths or names that are said to be the same as this path, from either side."""
        own = self.of_path(parts)
        others = [each for each in self._by_path.values() if each.same_as and self._is_at(each.same_as, parts)]
        return [*([(own, own.same_as)] if own.same_as else []), *((each, self._keys[id(each)]) for each in others)]

    def _is_at(self, path: str, parts: Place) -> bool:
        return path.startswith("/") and self._collection(self.parts(path)) == parts

    def find(self, reference: str, known: Mapping[Place, Resource]) -> Resource | None:
        """The resource that has this name, or is at this path."""
        return next((x for parts, x in known.items() if x.name == reference or self._is_at(reference, parts)), None)

    def resource(self, entry: Entry, reference: str, known: Mapping[Place, Resource]) -> Resource:
        if (found := self.find(reference, known)) is None or not found.key:
            names = [name for each in known.values() if each.key for name in (each.name, each.path)]
            self.fail(entry, f"{reference!r} is no resource with an id.{suggestion(reference, names)}")
        return found

    def require_all_applied(self, resources: Iterable[Resource], reasons: Mapping[Place, str]) -> None:
        """Refuse an entry that changed nothing, since its author would believe that it had."""
        endpoints = self._spec.endpoints.values()
        names = [*(x.name for x in resources), *(name for x in endpoints for name in (x.route, x.id) if name)]
        for key, entry in self._by_name.items():
            if id(entry) not in self._used:
                self.fail(entry, f"this is no path, operation or resource of the spec.{suggestion(key, names)}")
            if wrong := msgspec.to_builtins(entry).keys() & {*_OF_OPERATIONS, LEAVE_OUT, "same_as", "separate"}:
                self.fail(entry, f"`{min(wrong)}` needs a path or an operation, and this is a resource's name.")
        for parts, entry in self._by_path.items():
            if id(entry) not in self._used and entry != NOTHING:
                cause = f"`same_as` names {entry.same_as}, which is no resource" if entry.same_as else None
                if entry.members:
                    cause = f"no operation here lists {entry.members}, or it takes more than their ids"
                self.fail(entry, f"{cause or 'this is no resource: ' + reasons.get(parts, 'it has no operation')}.")
