"""What is inferred from a spec: its resources, and what each operation does to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

from callgym.apis.inferred.service.arguments import ToolArguments
from callgym.openapi import Endpoint
from callgym.sim.api.schema import Schema
from callgym.sim.state.diff import value_at

Action: TypeAlias = (
    Literal["list", "read", "create", "update", "replace", "delete", "act"]
    | Literal["list_members", "read_member", "add_members", "remove_members", "set_members"]
)
Place: TypeAlias = tuple[str, ...]
READS = ("list", "read", "list_members", "read_member")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


class Link(NamedTuple):
    """A field that holds the key of another record."""

    target: "Resource"
    many: bool = False
    embedded: bool = False
    """Whether responses show the linked record instead of its key."""
    owns: bool = False
    """Whether the linking record is nested under the target, and so is deleted with it."""
    is_of_members: bool = False
    """Whether only a path such as `/teams/{id}/users` speaks of it, and no schema."""
    doubt: str = ""
    """Why the guess may be wrong, if it rests on less than the field's name or schema."""

    def keys_in(self, shown: Any) -> list[Any]:
        """The keys in the field as a response shows it: alone or in their records, one or several."""
        return [each.get(self.target.key) if isinstance(each, dict) else each for each in as_list(shown)]


class ScopeParameter(NamedTuple):
    """A path's parameter that comes before the record's own key."""

    field: str
    """The field in which a record stores the value."""
    parent: "Location | None"
    """The parent that it identifies. With None, any value is accepted, and each has its own records."""
    schema: Schema


@dataclass(eq=False)
class Resource:
    """One kind of record. Records are stored flat, by the names in `fields`, with each link as a key."""

    name: str
    """The name of its collection in the world."""
    noun: str
    path: str
    """The path of its collection, by which a correction names it."""
    schema_stem: str
    fields: dict[str, Schema]
    """The fields that responses show."""
    required: frozenset[str]
    key: str
    """The field that identifies a record, or empty if each parent has just one, such as its settings."""
    key_schemas: Sequence[Schema] = ()
    """The schemas of the key's field and path parameter. A new key must match both."""
    scope: Sequence[ScopeParameter] = ()
    client_keyed: bool = False
    """Whether whoever creates a record may choose its key."""
    has_own_path: bool = False
    places: dict[str, Place] = field(default_factory=dict)
    """Where responses nest a field, such as `("attributes", "name")`."""
    settable: set[str] = field(default_factory=set)
    """The names of its requests' parameters."""
    inputs: dict[str, Schema] = field(default_factory=dict)
    """The fields that requests set."""
    links: dict[str, Link] = field(default_factory=dict)
    mirrors: dict[str, str] = field(default_factory=dict)
    """Fields that show another field's linked record: `{"customer": "customer_id"}`."""
    children: dict[str, tuple["Resource", str]] = field(default_factory=dict)
    """Fields that list another resource's records, each with that resource and its field that links here."""
    timestamps: dict[str, bool] = field(default_factory=dict)
    """The timestamps that the service sets, each with whether an update changes it."""
    stamps: set[str] = field(default_factory=set)
    """The timestamps that an action sets, such as `canceled_at`."""
    states: dict[str, list[Any]] = field(default_factory=dict)
    """The values of each field that an action sets or depends on. A new record has the first."""
    outside: set[str] = field(default_factory=set)
    """Fields that are named like links, and that a correction says are none."""

    def __repr__(self) -> str:
        return f"<Resource {self.name}>"

    @cached_property
    def scope_fields(self) -> tuple[str, ...]:
        return tuple(step.field for step in self.scope)

    @cached_property
    def id_fields(self) -> tuple[str, ...]:
        """The fields of a record's id in the world. A name such as `bug` may recur, so it needs its parents' keys."""
        if not self.key:
            return self.scope_fields
        is_unique = self.key.lower().endswith("id") and not self.client_keyed
        return (self.key,) if is_unique else (*self.scope_fields, self.key)

    @property
    def derived(self) -> frozenset[str]:
        """The fields that are shown but never stored."""
        return frozenset([*self.mirrors, *self.children])

    def id_of(self, values: Mapping[str, Any]) -> str:
        return ":".join(str(values.get(name)) for name in self.id_fields)

    def shows(self, name: str) -> bool:
        """Whether responses show a stored field, by itself or as the record that it links to."""
        return name in self.fields or name in self.mirrors.values()

    def shown_in(self, view: Any, name: str) -> Any:
        """A stored field's value in a record as a response shows it, or `ABSENT`."""
        mirror = next((each for each, source in self.mirrors.items() if source == name), name)
        shown = name if name in self.fields else mirror
        return value_at(view, self.places.get(shown, (shown,)))


class Location(NamedTuple):
    """One of the paths at which a resource is found."""

    resource: Resource
    scope: Sequence[ScopeParameter]

    @property
    def scope_fields(self) -> tuple[str, ...]:
        return tuple(step.field for step in self.scope)


class Param(NamedTuple):
    """One value that a request may give."""

    name: str
    """As the spec calls it."""
    place: Place
    """The tool's argument, and then the path inside it."""
    schema: Schema
    required: bool
    in_query: bool = False


class Members(NamedTuple):
    """The records that belong to the record at a path, such as a team's users."""

    target: Resource
    field: str
    """The link that stores them: a list in the owner or, if `is_inverse`, a field of each member."""
    is_inverse: bool


@dataclass(eq=False)
class Plan:
    """What one operation does. With no action, `reason` says why it is not simulated."""

    form: ToolArguments
    parents: Sequence[Location | None] = ()
    """For each of the path's parameters, the resource that it names."""
    location: Location | None = None
    """The records that it is about. For members, their owner."""
    action: Action | None = None
    reason: str = ""
    is_shadowed: bool = False
    """Whether an earlier operation has the same route."""
    creates: bool = False
    """Whether a PUT to a key that is not there makes the record."""
    params: dict[str, Param] = field(default_factory=dict)
    """What the request may set, by the field that stores it."""
    unshown: set[str] = field(default_factory=set)
    """Those of the `params` that a correction says no response shows."""
    shown_at: Place | None = ()
    """Where the record, or the list, is in the response. None if the response is something else."""
    item_at: Place = ()
    """Where the record is in each of a list's entries, such as `{"added_at": ..., "album": ...}`."""
    members: Members | None = None
    member_params: Sequence[Param] = ()
    """Where a request may name members. The first is the usual one."""
    member_key: str = ""
    """The field by which it names them."""
    lists_members: bool = False
    """Whether its response is the list of members, as that of a write may be."""
    sets: dict[str, Any] = field(default_factory=dict)
    """What an action sets, beside its `params`."""
    stamps: Sequence[str] = ()
    """The fields that an action sets to the time."""
    only_from: dict[str, list[Any]] = field(default_factory=dict)
    """The values that a record must have for the action to be allowed."""
    doubt: str = ""
    """Why the guess may be wrong."""

    @property
    def endpoint(self) -> Endpoint:
        return self.form.endpoint

    @property
    def resource(self) -> Resource:
        assert self.location is not None
        return self.location.resource

    @property
    def listed(self) -> Resource:
        """The resource whose records its response shows."""
        return self.members.target if self.members else self.resource

    @property
    def writes(self) -> bool:
        return self.action is not None and self.action not in READS
