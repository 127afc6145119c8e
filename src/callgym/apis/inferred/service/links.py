"""What a resource's fields are for, from their names and schemas: its key, its links, and its timestamps."""

import random
import re
from collections.abc import Iterator, Mapping, Sequence

from callgym.apis.inferred.service.layouts import has_id, spread
from callgym.apis.inferred.service.model import Link, Location, Resource, ScopeParameter
from callgym.apis.inferred.service.naming import is_id, role, singular, snake, stem, unused
from callgym.apis.inferred.service.shapes import SCALARS, Shapes, examples
from callgym.sim.api.schema import Schema
from callgym.sim.state.diff import ABSENT

KEY_KINDS = frozenset({"string", "integer", "number"})
PEOPLE = (
    *("owner", "assignee", "author", "creator", "created_by", "reporter", "reviewer", "member", "follower"),
    *("collaborator", "watcher", "subscriber", "participant", "manager"),
)
_NAMES = ("login", "username", "slug", "key", "code", "name")
_ROLE = re.compile(r"^(default|primary|parent|source|target|destination|from|to|billing|shipping|assigned)_")
_OUTSIDE = re.compile(
    r"external_.*|(.*_)?(external|node|client|request|trace|correlation|idempotency|tax|unique|legacy)"
)
_REFERENCE_FIELDS = {"id", "gid", "type", "resource_type", "summary", "self", "html_url", "href", "meta"}
_STAMP = re.compile(r"(date_|time_|last_)?(creat|insert|updat|modif)(i?ed|(e|ion)(?=_))(_at|_on|_time|_date)?")
_DESCRIBED = re.compile(r"\b(?:[gs]?ids?|uuid|identifier) (?:of|for) (?:the |an? |each )?\[?([a-z ]+)")


def key_field(shapes: Shapes, fields: Mapping[str, Schema], noun: str, parameter: str, schema: Schema) -> str:
    """The field that a path's last parameter stands for. Where responses show none, it is one that they hide."""
    scalars = {snake(name): name for name, each in fields.items() if shapes.kinds(each) & KEY_KINDS}
    asked = snake(parameter)
    last = asked.rpartition("_")[2]
    ids = ["id", f"{noun}_id", "uuid", "uid", "gid", "sid", "guid", "pk", f"{noun}_uuid"]
    # `{petId}` is the pet's own id, even where pets have a `pet_id` for their mother.
    is_own = last == "id" and (role(asked) in ("", noun) or asked not in scalars)
    guesses = [*(["id"] if is_own or asked == noun else []), asked, last]
    if not is_id(last) and "string" in shapes.kinds(schema) and "string" not in shapes.kinds(fields.get("id")):
        guesses = [asked, last, *([] if scalars.keys() & ids[2:] and asked == noun else _NAMES)]
    found = next((scalars[each] for each in (*guesses, *ids) if each in scalars), None)
    return found or unused("id" if is_own and role(asked) in ("", noun) else parameter, fields)


def parent_field(
    shapes: Shapes, resource: Resource, parameter: str, parent: Location | None, taken: Sequence[str]
) -> str:
    """The field in which a nested record keeps one of its path's parameters."""
    if parent is None:
        own, guesses = parameter, [snake(parameter)]
    else:
        noun = parent.resource.noun
        own = f"{noun}_{snake(parent.resource.key)}"
        guesses = [own, *([snake(parameter)] if role(parameter) else []), noun]
    for guess in guesses:
        for name, schema in resource.fields.items():
            kinds = shapes.kinds(schema)
            suits = kinds & KEY_KINDS or (parent and "object" in kinds)
            if (
                snake(name) == guess
                and name not in (resource.key, *taken)
                and suits
                and "enum" not in shapes.flat(schema)
            ):
                return name
    return unused(own, {*resource.fields, resource.key, *taken})


def ancestors(scope: Sequence[ScopeParameter]) -> list[Resource | None]:
    return [step.parent.resource if step.parent else None for step in scope]


def unlinked(shapes: Shapes, resource: Resource) -> list[str]:
    """The fields that look like links, such as `buyer_id` or `{"id": ..., "type": ...}`, and that lead nowhere."""
    known = {resource.key, *resource.scope_fields, *resource.links, *resource.derived, *resource.outside}
    found = []
    for name, schema in (resource.inputs | resource.fields).items():
        item = shapes.item(schema)
        inner = shapes.properties(item)
        is_key = is_id(name) and shapes.kinds(item) & KEY_KINDS and not _OUTSIDE.fullmatch(role(name))
        is_reference = has_id(inner) and len(inner) > 1 and inner.keys() <= _REFERENCE_FIELDS
        if name not in known and role(name) not in ("", resource.noun) and (is_key or is_reference):
            found.append(name)
    return found


class Targets:
    """The resources that a field or a path may refer to, by noun and by the name of their schema."""

    def __init__(self, shapes: Shapes, resources: Sequence[Resource]) -> None:
        self._shapes = shapes
        self._by_word: dict[str, list[Resource]] = {}
        for each in resources:
            words = [each.noun, singular(each.name), f"#{each.schema_stem}"]
            for word in dict.fromkeys(words) if each.key else ():
                self._by_word.setdefault(word, []).append(each)

    def named(self, holder: Resource, word: str) -> list[Resource]:
        """Those that a record can link to: under the same parents, nearest first, or a sole one with a global key."""
        own, targets = ancestors(holder.scope), self._by_word.get(word, [])
        within = [each for each in targets if ancestors(each.scope) == own[: len(each.scope)]]
        alone = [each for each in targets if len(targets) == 1 and len(each.id_fields) == 1]
        return sorted(within, key=lambda each: (not each.has_own_path, -len(each.scope))) or alone

    def shaped_like(self, holder: Resource, item: Schema, word: str) -> Resource | None:
        """The resource whose record an object shows or refers to, by its schema's name, its `type`, or else `word`."""
        shapes = self._shapes
        options = [each for each in shapes.options(item) if shapes.properties(each)]
        known = {param.name for option in options for param in spread(shapes, option)}
        stems = list(dict.fromkeys(stem(each["x-name"]) for each in options if "x-name" in each))
        tag = shapes.flat(shapes.properties(item).get("type"))
        tags = [*tag.get("enum", ()), *examples(tag)]
        typed = list(dict.fromkeys(stem(each) for each in tags if isinstance(each, str)))
        # Of a union, only the member that the field is named for.
        guesses = [f"#{each}" for each in stems if len(stems) == 1 or each == word]
        guesses += [*(typed if len(typed) == 1 else ()), *(stems if len(stems) == 1 else ())]
        for at, guess in enumerate([*guesses, word, _ROLE.sub("", word), *(["user"] * (word in PEOPLE))]):
            for target in self.named(holder, guess):
                is_most = 2 * len(known & target.fields.keys()) > len(known) or len(known) <= 3
                is_sure = (at < len(guesses) and guess.startswith("#")) or is_most or "type" in known
                if target.has_own_path and target.key in known and is_sure:
                    return target
        return None

    def link(self, resource: Resource, name: str, schema: Schema) -> Link | None:
        shapes = self._shapes
        many, item = bool(shapes.of_kind(schema, "array")), shapes.item(schema)
        kinds, word = shapes.kinds(item), role(name) if is_id(name) or many else snake(name)
        if "enum" in shapes.flat(item) or not word or not kinds & {*KEY_KINDS, "object"}:
            return None
        if not kinds & KEY_KINDS:
            target = self.shaped_like(resource, item, word)
            target = target or (resource if word == "parent" and resource.key in shapes.properties(item) else None)
            return Link(target, many, embedded=True) if target else None
        for target, doubt in self._by_name(resource, name, word, item, schema):
            is_word = target.key in _NAMES and is_id(name)
            if not is_word and kinds & (shapes.kinds(target.key_schemas[0]) or kinds) and self._holds(item, target):
                return Link(target, many, doubt=doubt)
        return None

    def _by_name(
        self, resource: Resource, name: str, word: str, item: Schema, schema: Schema
    ) -> Iterator[tuple[Resource, str]]:
        shapes, flat = self._shapes, self._shapes.flat(item)
        described = " ".join(str(shapes.flat(x).get("description")) for x in (schema, resource.inputs.get(name)))
        if not is_id(name):
            # Django REST framework writes a foreign key as a bare integer. A quantity has bounds or a default.
            is_bare = flat.get("type") == "integer" and flat.keys().isdisjoint(
                ("minimum", "maximum", "default", "description")
            )
            # A bare `comment` is as likely to be text, unless something marks it as an id.
            is_marked = flat.get("format") == "uuid" or re.search(r"\b(ID|[Gg]id)s?\b|[Ii]dentifier", described)
            if not (is_bare or is_marked or "object" in shapes.kinds(item)):
                return
        elif _OUTSIDE.fullmatch(word) and not self._by_word.get(word):
            return
        if word == "parent" and resource.key:
            yield resource, ""
        if expanded := "object" in shapes.kinds(item) and self.shaped_like(resource, item, word):
            yield expanded, ""
        for guess in (word, _ROLE.sub("", word), *(["user"] * (word in PEOPLE))):
            yield from ((each, "") for each in self.named(resource, guess))
        if is_id(name):
            words = word.split("_")
            ends = [f"{resource.noun}_{word}", *("_".join(words[at:]) for at in range(1, len(words)))]
            said = (found[1].split() if (found := _DESCRIBED.search(described.lower())) else [])[:3]
            ends += [singular("_".join(said[:end])) for end in range(len(said), 0, -1)]
            for guess in ends:
                yield from (
                    (each, f"{name} is taken to be the id of a {each.noun}.") for each in self.named(resource, guess)
                )

    def _holds(self, item: Schema, target: Resource) -> bool:
        """Whether a field can hold the target's keys. Their patterns may tell two kinds of id apart."""
        shapes, key_schema = self._shapes, target.key_schemas[0]
        if "pattern" not in shapes.flat(item) or "pattern" not in shapes.flat(key_schema):
            return True
        return shapes.fit(shapes.scalar(key_schema, (), random.Random(0)), item) is not ABSENT


def find_links(shapes: Shapes, targets: Targets, resource: Resource, corrected: Mapping[str, Resource | None]) -> None:
    """Set a resource's timestamps, links and mirrors."""
    known = resource.inputs | resource.fields
    if resource.client_keyed and role(resource.key) not in ("", resource.noun):
        known.setdefault(resource.key, resource.key_schemas[-1])
    for name, schema in known.items():
        many, embedded = bool(shapes.of_kind(schema, "array")), not shapes.kinds(shapes.item(schema)) & SCALARS
        is_chosen_id = resource.client_keyed and is_id(name) and role(name) not in ("", resource.noun)
        is_own = name in resource.scope_fields or (name == resource.key and not is_chosen_id)
        if name in corrected and not (name in resource.links and resource.links[name].target is corrected[name]):
            resource.links.pop(name, None)
            if target := corrected[name]:
                resource.links[name] = Link(target, many, embedded and name in resource.fields)
            else:
                resource.outside.add(name)
        elif (stamp := _STAMP.fullmatch(snake(name))) and shapes.kinds(schema) & KEY_KINDS:
            resource.timestamps[name] = stamp[2] in ("updat", "modif")
        elif name in resource.links:
            resource.links[name] = resource.links[name]._replace(embedded=embedded and bool(shapes.kinds(schema)))
        elif not is_own and (link := targets.link(resource, name, schema)):
            resource.links[name] = link
    _find_mirrors(shapes, resource)


def _find_mirrors(shapes: Shapes, resource: Resource) -> None:
    """Pair `customer_id` with the `customer` that shows its record. Either may be the one whose target is known."""
    for source in [name for name in {**resource.fields, **resource.inputs, **resource.links} if is_id(name)]:
        for name, schema in resource.fields.items() if role(source) and source not in resource.outside else ():
            link = resource.links.get(source) or resource.links.get(name)
            is_free = name not in resource.inputs and name not in resource.scope_fields and not is_id(name)
            if (
                link
                and is_free
                and role(name) == role(source)
                and shapes.kinds(schema) == {"array" if link.many else "object"}
            ):
                resource.mirrors[name] = source
                resource.links[source] = link._replace(embedded=False)
                resource.links.pop(name, None)


def find_children(shapes: Shapes, child: Resource) -> None:
    """Let a field that lists a parent's children come from the children."""
    for through, link in list(child.links.items()):
        parent = link.target
        is_direct = link.owns or role(through) in (parent.noun, "parent") or parent is not child
        for name, schema in parent.fields.items() if is_direct and not link.many else ():
            is_free = name not in parent.inputs and name not in parent.derived
            if is_free and role(name) == child.noun and shapes.kinds(schema) == {"array"}:
                parent.children[name] = (child, through)
                parent.links.pop(name, None)
