"""The parts that name a spec's records: finders, groups and conditions."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import Any

import inflection

from callgym.apis.inferred.service.model import Location, Resource, as_list
from callgym.apis.inferred.service.naming import PARAM, segments, snake
from callgym.apis.inferred.service.tools import Tool
from callgym.apis.inferred.tasks.guide import Guide, Values, is_alike, is_searchable, is_seen
from callgym.apis.inferred.tasks.wording import described, field_words, in_words, label_rank, link_words, quoted, under
from callgym.sim.api.replies import ToolError
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named, Parts
from callgym.tasks.composer.draft import Note, Subject
from callgym.tasks.generated import UnsuitableDraw

_LONGEST_LABEL, _LARGEST_GROUP, _SHORT_LIST = 120, 4, 40
_SAID = "said field"
_UTC = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


def part(function: Callable[..., Any], about: str, *arguments: Any) -> Callable[..., Any]:
    """A function with its first arguments given, under a name such as `delete of deletePet`."""
    bound: Any = partial(function, *arguments)
    bound.__name__ = f"{function.__name__} of {about}"
    return bound  # type: ignore[no-any-return]


def members_words(tool: Tool) -> str:
    """What a path calls its members: "followers" for `/tasks/{id}/addFollowers`."""
    words = [snake(each) for each in segments(tool.plan.endpoint.path) if each != PARAM]
    word = re.sub(r"^(add|remove|set)(_|$)", "", words[-1])
    word = word or words[-2]
    return in_words(word if word.endswith("ing") else inflection.pluralize(word))


def free_words(location: Location, record: Values) -> str:
    """The values of the path's last parameters, where those name no resource."""
    last = max((at for at, step in enumerate(location.scope) if step.parent), default=-1)
    names = location.scope_fields[last + 1 :]
    return "".join(f" for the {in_words(name.removesuffix('_2'))} {quoted(record[name])}" for name in names)


class Finders:
    """The ways to name the records of one resource. After each, the record's key and its usual parents are known."""

    def __init__(self, guide: Guide, resource: Resource) -> None:
        self._guide, self._resource, self._noun = guide, resource, guide.nouns[resource]
        lists = [each for each in guide.of(resource, "list") if guide.shows(each, resource.key) and is_searchable(each)]
        # A list that must be given ids finds nothing.
        self._lists = [each for each in lists if resource.key not in self._fixed(each, Record())]
        self._fields = [each for each in guide.plain_fields(resource) if guide.is_telling(resource, each)]
        texts = [x for x in self._fields if label_rank(x) is not None and guide.is_text(resource, x)]
        self._labels = sorted(texts, key=lambda name: label_rank(name) or 0)
        self._states = [each for each in self._fields if guide.choices(resource, each)]
        self._numbers = [each for each in self._fields if guide.is_number(resource, each)]
        self._births = [x for x, moves in resource.timestamps.items() if not moves and "creat" in snake(x)][:1]
        above = {step.parent.resource for step in resource.scope if step.parent}
        self._links = [
            name
            for name, link in resource.links.items()
            if not link.many and link.target.key and link.target not in above and self._is_listed(name)
        ]
        self._namesakes = [x for x, noun in guide.nouns.items() if noun == self._noun and x is not resource]

    def add_to(self, parts: Parts, holders: Sequence[tuple[Resource, str]], member_lists: Sequence[Tool]) -> None:
        guide, kind, name = self._guide, self._guide.kinds[self._resource], self._resource.name
        labels = list(filter(self._is_listed, self._labels))
        details = list(filter(self._is_listed, [*self._labels, *self._states, *self._numbers]))
        holders = [(holder, field) for holder, field in holders if guide.reader(holder, [field])]
        for function, is_hard, suits, *arguments in (
            (self.by_label, False, labels),
            (self.by_details, False, details),
            (self.by_id, False, not details),
            (self.by_link, True, self._links),
            (self.by_superlative, True, any(map(self._is_listed, [*self._numbers, *self._births]))),
            (self.through_link, True, holders, holders),
            (self.through_members, True, member_lists, member_lists),
        ):
            if suits:
                parts.finder(kind, hard=is_hard)(part(function, name, *arguments))
        if self._lists:
            parts.group(kind)(part(self.matching, name))
        if any(guide.reader(self._resource, [each]) for each in (*self._states, *self._numbers)):
            parts.condition(kind)(part(self.has_value, name))

    def by_label(self, draft: Draft, record: Record) -> str:
        labels = [[name] for name in self._labels if self._is_listed(name)]
        return self._by_fields(draft, record, [*labels, *self._pairs(draft)]) or self.by_id(draft, record)

    def by_details(self, draft: Draft, record: Record) -> str:
        """By a second label such as an email, by a word of its name, or by one or two other fields."""
        labels = list(filter(self._is_listed, self._labels))
        seconds = [[name] for name in draft.random.sample(labels[1:], len(labels[1:]))]
        states = [[name] for name in self._guide.ranked(draft, self._resource, filter(self._is_listed, self._states))]
        ways = [partial(self._by_fields, draft, record, seconds), partial(self._by_word, draft, record, labels[:1])]
        ways = [*draft.random.sample(ways, 2), partial(self._by_fields, draft, record, states[:2] + self._pairs(draft))]
        return next(filter(None, (way() for way in ways)), None) or self.by_id(draft, record)

    def by_id(self, draft: Draft, record: Record) -> str:
        resource = self._resource
        where = self._where(draft, Location(resource, resource.scope), record)
        if self._guide.reader(resource, [resource.key], "read"):
            self._guide.look(draft, resource, record, [resource.key])
        return f"the {self._noun} {described(resource.key, quoted(record[resource.key]))}{where}"

    def by_link(self, draft: Draft, record: Record) -> str:
        name = draft.one(each for each in self._links if record.get(each) is not None)
        tool = self._list_for(draft, record, [name])
        draft.require(self._is_alone(draft, tool, record, [name]), "another has that link")
        return f"the {self._phrase(draft, tool, record, [name], [record])}"

    def by_superlative(self, draft: Draft, record: Record) -> str:
        tool = self._list_for(draft, record, [])
        held = self._guide.select(draft, self._resource, self._fixed(tool, record), lambda _: True)
        draft.require(len(held) > 1 and not self._namesakes, "there is nothing clear to compare")
        for name in self._guide.ranked(draft, self._resource, [*self._numbers, *self._births]):
            values = [each.get(name) for each in held]
            can_compare = all(type(x) in (int, float) for x in values) or all(_UTC.fullmatch(str(x)) for x in values)
            if can_compare and self._guide.shows(tool, name) and values.count(record[name]) == 1:
                ordered = sorted(each[name] for each in held)
                if (is_top := record[name] == ordered[-1]) or record[name] == ordered[0]:
                    where = self._open(draft, tool, record, [], held, shown=[name])
                    if name in self._births:
                        return f"the {'most recently created' if is_top else 'earliest created'} {self._noun}{where}"
                    return f"the {self._noun} with the {'highest' if is_top else 'lowest'} {in_words(name)}{where}"
        raise UnsuitableDraw("it leads in nothing")

    def through_link(self, holders: Sequence[tuple[Resource, str]], draft: Draft, record: Record) -> str:
        guide, resource = self._guide, self._resource
        linking = guide.records.dependents(draft.world, resource, record)
        holder, name, other = draft.one(each for each in linking if each[:2] in holders)
        shared = guide.records.shared_scope(holder, other, resource)
        draft.require(shared.keys() >= set(resource.scope_fields), "its parents would be unknown")
        named = self._via(draft, holder, other)
        guide.look(draft, holder, other, [name])
        if (words := link_words(name)) in self._noun:
            return f"the {words} of {named}"
        return f"the {self._noun} {'in' if words.endswith(' field') else 'that is'} the {words} of {named}"

    def through_members(self, lists: Sequence[Tool], draft: Draft, record: Record) -> str:
        guide, resource, tool = self._guide, self._resource, draft.one(lists)
        assert tool.plan.members is not None
        members = partial(guide.records.members, draft.world, tool.resource, members=tool.plan.members)
        owner = draft.one(each for each in guide.within(draft, tool.resource, {}) if record in members(each))
        shared, held = guide.records.shared_scope(tool.resource, owner, resource), members(owner)
        draft.require(shared.keys() >= set(resource.scope_fields), "its parents would be unknown")
        name = draft.one([x for x in self._labels if guide.shows(tool, x) and _is_sayable(record.get(x))][:1])
        # Every namesake is watched, since another request could make it a member.
        alike = guide.select(draft, resource, shared, partial(self._fits, record, [name]))
        draft.only(record, (each for each in held if each in alike))
        named = self._via(draft, tool.resource, owner)
        guide.reach(draft, tool.location, owner)
        views = guide.scan(draft, tool, tool.arguments(owner) | tool.showing(record), held, [record])
        draft.require(is_seen(resource, views[str(record[resource.key])], record, name))
        # Without the brackets, a request to delete it could be taken for one to remove it from that list.
        return f"the {self._noun} {described(name, quoted(record[name]))} (one of the {members_words(tool)} of {named})"

    def matching(self, draft: Draft) -> tuple[list[Record], str]:
        resource, record = self._resource, draft.sample(self._guide.kinds[self._resource])
        states = self._guide.ranked(draft, resource, filter(self._is_listed, self._states))[:2]
        options = [[x] for x in (*states, *self._links[:2]) if record.get(x) is not None]
        names = draft.one(options + [[]] * bool(resource.scope))
        tool = self._list_for(draft, record, names)
        found = self._guide.select(draft, resource, self._fixed(tool, record), partial(self._fits, record, names))
        draft.require(
            1 < len(found) <= _LARGEST_GROUP and not self._strangers(draft, record, names), "no group of a good size"
        )
        return found, f"each {self._phrase(draft, tool, record, names, found)}"

    def has_value(self, draft: Draft, record: Named) -> tuple[bool, str]:
        guide, resource = self._guide, self._resource
        unsaid = (each for each in (*self._states, *self._numbers) if each not in draft.notes(_SAID))
        known = (each for each in unsaid if record.get(each) is not None and guide.reader(resource, [each]))
        name = draft.one(guide.ranked(draft, resource, known)[:1])
        guide.look(draft, resource, record, [name])
        other = draft.one(each[name] for each in guide.within(draft, resource, {}) if each.get(name) is not None)
        if name in self._numbers:
            draft.require(other != record[name] and {type(other), type(record[name])} <= {int, float})
            return record[name] > other, f"its {in_words(name)} is above {quoted(other)}"
        value = draft.one([record[name], other, other])
        return is_alike(record[name], value), f"its {_statement(name, value)}"

    def _is_listed(self, name: str) -> bool:
        return any(self._guide.shows(each, name) for each in self._lists)

    def _list_for(self, draft: Draft, record: Record, names: Sequence[str]) -> Tool:
        """The list with the shortest path that shows these fields, and the parents that its path does not name."""

        def suits(tool: Tool) -> bool:
            unknown = (x for x in self._resource.scope_fields if x not in tool.location.scope_fields)
            return tool.reaches(record) and all(self._guide.shows(tool, name) for name in (*names, *unknown))

        return draft.one(list(filter(suits, self._lists))[:1])

    def _fixed(self, tool: Tool, record: Record) -> dict[str, Any]:
        """The fields that a list's path and its required filters fix."""
        assert tool.listing is not None
        needed = (name for argument, name in tool.listing.filters.items() if argument in tool.plan.form.required)
        return {name: record.get(name) for name in (*tool.location.scope_fields, *needed)}

    def _fits(self, record: Record, names: Sequence[str], other: Record) -> bool:
        """Whether words for some fields of a record could be taken for another. One name may be taken for another."""

        def fields(name: str) -> Iterator[str]:
            yield name
            yield from (x for x in other if label_rank(name) == 0 and label_rank(x) in (0, 1))

        return all(any(is_alike(other.get(each), record[name]) for each in fields(name)) for name in names)

    def _strangers(self, draft: Draft, record: Record, names: Sequence[str]) -> list[Record]:
        """The records of other resources with this noun that the words fit too."""
        guide, resource, found = self._guide, self._resource, list[Record]()
        alike = (x for x in guide.kinds if x is not resource and x.noun == resource.noun)
        for other in dict.fromkeys([*self._namesakes, *alike]):
            if len(shared := guide.records.shared_scope(resource, record, other)) >= len(resource.scope):
                found += guide.select(draft, other, shared, partial(self._fits, record, names))
        return found

    def _is_alone(self, draft: Draft, tool: Tool, record: Record, names: Sequence[str]) -> bool:
        found = self._guide.select(draft, self._resource, self._fixed(tool, record), partial(self._fits, record, names))
        return len(found) == 1 and not self._strangers(draft, record, names)

    def _pairs(self, draft: Draft) -> list[list[str]]:
        others = self._guide.ranked(draft, self._resource, filter(self._is_listed, [*self._states, *self._numbers]))
        return [list(pair) for pair in combinations([*filter(self._is_listed, self._labels[:1]), *others[:3]], 2)]

    def _by_fields(self, draft: Draft, record: Record, options: Sequence[Sequence[str]]) -> str | None:
        """The words for the first of some sets of fields that fits this record alone."""
        mark = len(draft.log)
        for names in (each for each in options if all(_is_sayable(record.get(name)) for name in each)):
            with suppress(UnsuitableDraw):
                tool = self._list_for(draft, record, names)
                draft.require(self._is_alone(draft, tool, record, names))
                return f"the {self._phrase(draft, tool, record, names, [record])}"
            del draft.log[mark:]
        return None

    def _by_word(self, draft: Draft, record: Record, names: Sequence[str]) -> str | None:
        mark, guide = len(draft.log), self._guide
        with suppress(UnsuitableDraw):
            name = draft.one(each for each in names if _is_sayable(record.get(each)) and not self._namesakes)
            tool, words = self._list_for(draft, record, [name]), re.findall(r"[^\W\d_]{4,}", record[name])
            fixed = self._fixed(tool, record)
            texts = [str(each.get(name)).casefold() for each in guide.within(draft, self._resource, fixed)]
            word = draft.one(x for x in words if x != record[name] and sum(x.casefold() in y for y in texts) == 1)
            guide.select(draft, self._resource, fixed, lambda each: word.casefold() in str(each.get(name)).casefold())
            where = self._open(draft, tool, record, [], [record], shown=[name])
            return f"the {self._noun} with {quoted(word)} in its {field_words(name)}{where}"
        del draft.log[mark:]
        return None

    def _phrase(self, draft: Draft, tool: Tool, record: Record, names: Sequence[str], wanted: Sequence[Record]) -> str:
        """Find the wanted records by some of their fields. Returns the words for them, without an article."""
        if not names or (len(names) == 1 and names[0] in self._labels):
            label = "".join(f" {described(name, quoted(record[name]))}" for name in names)
            return f"{self._noun}{label}{self._open(draft, tool, record, names, wanted)}"
        draft.require(set(names).isdisjoint(tool.location.scope_fields), "the link is to the list's parent")
        # In "each pet of the owner named X whose city is Y", the city could be taken for the pet's.
        whose = " and ".join(self._whose(draft, record, name) for name in names)
        where = self._open(draft, tool, record, names, wanted)
        return f"{self._noun}{f' ({where[1:]})' if where[1:2].isalpha() else where} {whose}"

    def _whose(self, draft: Draft, record: Record, name: str) -> str:
        if link := self._resource.links.get(name):
            found = self._guide.records.linked(draft.world, self._resource, record, link, record[name])
            return f"whose {link_words(name)} is {self._via(draft, link.target, draft.one(as_list(found)))}"
        draft.log.append(Note(_SAID, name))
        return f"whose {_statement(name, record[name])}"

    def _via(self, draft: Draft, resource: Resource, record: Record) -> Named:
        """Find another record, but not by way of this kind, as in "the owner of the pet whose owner is ..."."""
        before, kind = len(draft.entries(Subject)), self._guide.kinds[self._resource]
        named = self._guide.find(draft, resource, record)
        draft.require(all(each.kind is not kind for each in draft.entries(Subject)[before:-1]), "it goes in a circle")
        return named

    def _open(
        self,
        draft: Draft,
        tool: Tool,
        record: Record,
        names: Sequence[str],
        wanted: Sequence[Record],
        shown: Sequence[str] = (),
    ) -> str:
        """Read a list, with the filters that the words allow, until it shows the wanted. Returns where it is."""
        guide, resource, listing, form = self._guide, self._resource, tool.listing, tool.plan.form
        assert listing is not None
        fixed, words, query = self._fixed(tool, record), "", tool.arguments(record) | tool.showing(record)
        draft.require(None not in fixed.values(), "the list needs what the record lacks")
        if others := [each for each in fixed if each not in (*tool.location.scope_fields, *names)]:
            words = f" ({' and '.join(self._whose(draft, record, name) for name in others)})"
        words += self._where(draft, tool.location, record)
        held = guide.within(draft, resource, {name: fixed[name] for name in tool.location.scope_fields})
        # A filtered list leaves nothing to choose, and a short one is as easily read whole.
        narrows = len(held) > _SHORT_LIST or draft.random.random() < 0.4
        for argument, name in listing.filters.items():
            options = guide.shapes.flat(form.schemas[argument]).get("enum", ())
            if narrows and name in names and guide.shapes.allows(form.schemas[argument], record[name]):
                query[argument] = record[name]
            elif "all" in options and guide.shapes.default(form.schemas[argument]) not in (None, "all"):
                query[argument] = "all"
        if search := listing.roles.get("search"):
            label = next((record[name] for name in names if name in self._labels), None)
            draft.require(label or search not in form.required, "the list needs something to search for")
            query |= {search: label} if label and (narrows or search in form.required) else {}
        views = guide.scan(draft, tool, query, held, wanted)
        needed = [*names, *shown, *(x for x in resource.scope_fields if x not in tool.location.scope_fields)]
        draft.require(all(is_seen(resource, views[str(x[resource.key])], x, name) for x in wanted for name in needed))
        return words

    def _where(self, draft: Draft, location: Location, record: Record) -> str:
        """The words that say under which parents a record is, with the reads that find those."""
        words = free_words(location, record)
        for at, step in reversed(list(enumerate(location.scope, 1))):
            if step.parent:
                draft.require(step.parent.resource.key)
                try:
                    values = [record[name] for name in location.scope_fields[:at]]
                    parent = self._guide.records.require(draft.world, step.parent, values)
                except ToolError:
                    raise UnsuitableDraw("its parent is missing") from None
                named = self._via(draft, step.parent.resource, parent)
                self._guide.reach(draft, step.parent, parent)
                return f"{words} {under(step.parent.resource, 'of')} {named}"
        return words


def _statement(name: str, value: Any) -> str:
    return f"{f'{quoted(in_words(name))} flag' if isinstance(value, bool) else field_words(name)} is {quoted(value)}"


def _is_sayable(value: Any) -> bool:
    if isinstance(value, str):
        return 0 < len(value) <= _LONGEST_LABEL and value.isprintable() and value == value.strip()
    return isinstance(value, int | float)
