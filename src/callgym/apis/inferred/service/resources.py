"""Finding a spec's resources from the layout of its paths, and telling which paths lead to the same one."""

import re
from collections.abc import Container, Iterator, Sequence

from callgym.apis.inferred.service.corrections import Corrections, Entry
from callgym.apis.inferred.service.layouts import (
    entry_place,
    has_id,
    list_place,
    ok_schema,
    record_place,
    request_params,
    schema_at,
    spread,
)
from callgym.apis.inferred.service.links import KEY_KINDS, ancestors, key_field, parent_field
from callgym.apis.inferred.service.model import Link, Location, Param, Place, Plan, Resource, ScopeParameter
from callgym.apis.inferred.service.naming import PARAM, is_id, letters, role, singular, snake, stem, unused
from callgym.apis.inferred.service.paths import Group
from callgym.apis.inferred.service.shapes import Shapes
from callgym.sim.api.schema import Schema

AN_ACTION = "it is no create, read, list, update or delete, and a spec does not say what it does"
_SEARCH = re.compile(r"(find|search|filter|list|all)(_.*)?")


class NoResource(Exception):
    """Raised, with the reason, when a path is not a resource."""


class Resources:
    """The resources found so far, with parents before their children."""

    def __init__(self, shapes: Shapes, corrections: Corrections) -> None:
        self._shapes, self._corrections = shapes, corrections
        self.all: list[Resource] = []
        self.at: dict[Place, Resource] = {}
        """The resource at each collection's path."""
        self.parents: dict[Place, Location] = {}
        """The same for those whose records have a path, under which others can be."""
        self.entries: dict[Resource, list[Entry]] = {}
        self.guesses: dict[str, tuple[Entry, str]] = {}
        """For a path with the records of another, whether they were taken for one, and any doubt about that."""

    def locate(self, group: Group) -> Location:
        """The resource at a path. Raises `NoResource` if there is none."""
        entry = self._corrections.of_path(group.segments, self.name_for(group))
        location = self._corrected(group) or self._locate(group, entry)
        self.entries.setdefault(location.resource, []).append(entry)
        if not entry.same_as:
            self._corrections.applied(entry)
        if entry.id and entry.id != location.resource.key:
            self._corrections.fail(entry, f"this is the same resource as {location.resource.path}. Give `id` there.")
        self.at[group.segments] = location.resource
        if group.each:
            self.parents[group.segments] = location
        return location

    def _corrected(self, group: Group) -> Location | None:
        for entry, partner in self._corrections.partners(group.segments):
            if known := self._corrections.find(partner, self.at):
                parameters = self._parameters(group)[: group.segments.count(PARAM)]
                above = [each and each.resource for each in self._parents_of(group)]
                if above[: len(known.scope)] != ancestors(known.scope) or len(above) != len(parameters):
                    self._corrections.fail(entry, f"{known.path} is under other parents than {group.path}.")
                self._corrections.applied(entry)
                self.guesses[group.path] = (Entry(same_as=known.path), "")
                return Location(known, self._scope(group, known, parameters, owns=self._creates(group, known)))
        return None

    def _locate(self, group: Group, entry: Entry) -> Location:
        if any(part != PARAM and re.search(r"[{#?]", part) for part in group.segments):
            raise NoResource("its path has a fragment, or a parameter that is only part of a segment")
        if (
            entry.members
            or group.segments[-2:-1] == ("relationships",)
            or (not (entry.separate or entry.id) and self._only_links(group))
        ):
            raise NoResource("it seems to link records, and a spec does not say which")
        is_single = not group.each and not self._lists(group)
        only_creates = is_single and "GET" not in group.whole and group.noun in (each.noun for each in self.all)
        is_set = group.whole.keys() & {"PUT", "PATCH", "POST"} or self._corrections.acts_under(group.segments)
        is_set = is_set and "GET" in group.whole
        if is_single and not (only_creates or is_set or entry.separate):
            raise NoResource(AN_ACTION)
        found = self._resource(group, is_single and not only_creates, entry)
        alike = [known for known in self.all if self._is_alike(found, known)]
        for known in () if entry.separate else alike:
            if location := self._as_view(group, found, known):
                return location
        if only_creates:
            raise NoResource(AN_ACTION)
        if not entry.separate:
            self._require_own(group, found, alike)
        if twin := next((each for each in alike if ancestors(each.scope) == ancestors(found.scope)), None):
            doubt = "" if entry.separate else f"Its records look like those of {twin.path}."
            self.guesses[group.path] = (Entry(separate=True), doubt)
        self.all.append(found)
        return Location(found, found.scope)

    def _only_links(self, group: Group) -> bool:
        """Whether a record is put there by its id alone, as in `PUT /teams/{id}/members/{user_id}`."""
        put, post = group.each.get("PUT"), group.whole.get("POST")
        sent = list(self.sent(post, (), group.noun).values())
        is_list = len(sent) == 1 and self._shapes.kinds(sent[0].schema) == {"array"}
        is_bare = put and not put.endpoint.bodies and not put.form.query and not post
        is_nested = PARAM in group.segments or not group.each
        return bool(is_bare or (is_list and is_nested and role(sent[0].name) in ("", "data", group.noun)))

    def _require_own(self, group: Group, found: Resource, alike: Sequence[Resource]) -> None:
        """Refuse a path that shows another resource's records, or a field of its parent."""
        read = group.each.get("GET")
        is_read = read and self._shapes.properties(ok_schema(read.endpoint))
        for known in alike:
            is_within = ancestors(found.scope)[: len(known.scope)] == ancestors(known.scope)
            is_beside = len(found.scope) == len(known.scope) and found.noun != known.noun
            creates = self._creates(group, known) or (is_read and "PUT" in group.each)
            if not (group.each and (creates or not is_within)) and not (is_beside and (creates or is_read)):
                raise NoResource(f"it shows or links some of {known.name}, and a spec does not say which")
        if found.key and found.key not in found.fields and not group.each and not self._creates(group, found):
            raise NoResource("its entries have no id")
        parent = found.scope[-1].parent if found.scope and group.segments[-2] == PARAM else None
        # A list that the parent only shows is no conflict, since it can come from the children.
        held = parent and (parent.resource.settable if found.key else parent.resource.fields)
        if parent and snake(group.word) in map(snake, held or ()):
            raise NoResource(f"it stands for a field of {parent.resource.name}, and the two would disagree")

    def _lists(self, group: Group) -> bool:
        if "GET" not in group.whole or (schema := ok_schema(group.whole["GET"].endpoint)) is None:
            return False
        if not self._shapes.kinds(schema):
            return "POST" in group.whole or bool(_SEARCH.fullmatch(snake(group.word)))
        return list_place(self._shapes, schema, group.noun) is not None

    def _records(self, group: Group, is_single: bool) -> Iterator[Schema]:
        """The schemas in which responses show a record, the fullest first."""
        shapes, noun = self._shapes, group.noun
        listing = group.whole.get("GET")
        listed_at = list_place(shapes, ok_schema(listing.endpoint), noun) if listing else None
        for plan in (group.whole if is_single else group.each).get("GET"), group.whole.get("POST"):
            if plan and list_place(shapes, schema := ok_schema(plan.endpoint), noun) is None:
                record = schema_at(shapes, schema, record_place(shapes, schema, noun))
                # What a POST answers may be a mere receipt.
                if plan.endpoint.method == "GET" or listed_at is None or has_id(shapes.properties(record)):
                    yield record
                    break
        if listing and listed_at is not None:
            item = shapes.item(schema_at(shapes, ok_schema(listing.endpoint), listed_at))
            yield schema_at(shapes, item, entry_place(shapes, item, noun))

    def _resource(self, group: Group, is_single: bool, entry: Entry) -> Resource:
        shapes, noun = self._shapes, group.noun
        shown = [shapes.of_kind(each, "object") for each in self._records(group, is_single)]
        shown = [each for each in shown if each.get("properties")]
        found: dict[str, Param] = {}
        for each in shown:
            found |= {param.name: param for param in spread(shapes, each) if param.name not in found}
        sent = self.sent(group.whole.get("POST") or group.each.get("PUT"), found, noun)
        is_undescribed = any(x.endpoint.method == "GET" and ok_schema(x.endpoint) == {} for x in group.plans)
        if not shown and not (sent and is_undescribed):
            raise NoResource("no response shows what its records hold")
        fields = {name: each.schema for name, each in (found or sent).items()}
        parameters = self._parameters(group)
        own_name, own_schema = parameters.pop() if group.each else ("id", {})
        if entry.id:
            self._corrections.require_field(entry, entry.id, [*fields, own_name], f"a {noun}")
            if (kinds := shapes.kinds(fields.get(entry.id))) and not kinds & KEY_KINDS:
                self._corrections.fail(entry, f"{entry.id} is no text or number, so it cannot be the id.")
        key = entry.id or ("" if is_single else key_field(shapes, fields, noun, own_name, own_schema))
        if key and not shown:
            fields = {key: own_schema} | fields
        named = shown[0].get("x-name") if shown else None
        is_put = "PUT" in group.each and "POST" not in group.whole and not (is_id(key) and role(key) in ("", noun))
        resource = Resource(
            self.name_for(group),
            noun,
            group.path,
            stem(named, noun) if named else "",
            fields,
            frozenset(param.name for each in shown for param in spread(shapes, each) if param.required),
            key,
            [fields.get(key, {}), own_schema],
            client_keyed=is_put or letters(key) in map(letters, sent),
            has_own_path=bool(group.each),
            places={name: each.place for name, each in found.items() if len(each.place) > 1},
        )
        resource.scope = self._scope(group, resource, parameters, owns=True)
        return resource

    @staticmethod
    def _parameters(group: Group) -> list[tuple[str, Schema]]:
        form = group.plans[0].form
        return [(name, form.schemas[name]) for name in form.path]

    def sent(self, plan: Plan | None, fields: Container[str], noun: str) -> dict[str, Param]:
        """What a request may set in its body."""
        if plan is None or plan.form.whole:
            return {}
        return {each.name: each for each in request_params(self._shapes, plan.form, noun, fields) if not each.in_query}

    def name_for(self, group: Group) -> str:
        """The path's last word, with as many of those before it as make it unique."""
        words = [snake(each) for each in group.segments if each != PARAM] or ["records"]
        taken = {each.name for each in self.all}
        names = ("_".join(words[-count:]) for count in range(1, len(words) + 1))
        return next((each for each in names if each not in taken), unused(words[-1], taken))

    def _parents_of(self, group: Group) -> list[Location | None]:
        return [self.parents.get(group.segments[:at]) for at, part in enumerate(group.segments) if part == PARAM]

    def _scope(
        self, group: Group, resource: Resource, parameters: Sequence[tuple[str, Schema]], owns: bool
    ) -> list[ScopeParameter]:
        steps = list(resource.scope)
        for (name, schema), parent in list(zip(parameters, self._parents_of(group), strict=True))[len(steps) :]:
            held_in = parent_field(self._shapes, resource, name, parent, [step.field for step in steps])
            steps.append(ScopeParameter(held_in, parent, schema))
            if parent and (owns or held_in not in resource.links):
                resource.links[held_in] = Link(parent.resource, owns=owns)
        return steps

    @staticmethod
    def _is_alike(found: Resource, known: Resource) -> bool:
        if not (known.key and known.has_own_path):
            return False
        if found.schema_stem and found.schema_stem == known.schema_stem:
            return True
        is_akin = not (found.schema_stem and known.schema_stem and found.has_own_path)
        is_most = 2 * len(found.fields.keys() & known.fields.keys()) > len(found.fields)
        return found.noun == known.noun and is_akin and is_most

    def sets_fields(self, plan: Plan | None, resource: Resource) -> bool:
        """Whether a request gives fields of the record, and not just its id."""
        sent = [letters(name) for name in self.sent(plan, resource.fields, resource.noun) if name not in ("id", "type")]
        return not {letters(name) for name in resource.fields}.isdisjoint(sent)

    def _creates(self, group: Group, resource: Resource) -> bool:
        return self.sets_fields(group.whole.get("POST") or group.each.get("PUT"), resource)

    def _as_view(self, group: Group, found: Resource, known: Resource) -> Location | None:
        """The path as another way to a known resource's records, if it is one."""
        depth, creates = len(known.scope), self._creates(group, known)
        further = found.scope[depth:]
        is_search = _SEARCH.fullmatch(snake(group.word)) and singular("".join(group.segments[-2:-1])) == known.noun
        is_same = found.key and (found.key == known.key or not group.each)
        is_named = found.noun == known.noun or (further and known.noun.endswith(f"_{found.noun}"))
        if ancestors(found.scope)[:depth] != ancestors(known.scope) or not is_same or not (is_named or is_search):
            return None
        is_linked = all(step.parent and (creates or step.field in found.fields) for step in further)
        # `/me/tracks`, which tracks are put into, or `/me/top/tracks` has only some of them.
        is_some = not further and not creates and not is_search and not group.each
        has_own = group.each and creates and (known.client_keyed or not further)
        if not is_linked or has_own or (is_some and len(group.segments) > known.path.count("/")):
            return None
        doubt = "" if further or is_search else f"It is taken to have all the records of {known.path}."
        self.guesses[group.path] = (Entry(same_as=known.path), doubt)
        parameters = [(step.field, step.schema) for step in found.scope]
        return Location(known, self._scope(group, known, parameters, owns=creates))
