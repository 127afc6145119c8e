"""The acts of a spec: what a request may ask of each tool that writes."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from callgym.apis.inferred.seeding.samples import Sampler, TaskSampler
from callgym.apis.inferred.seeding.worlds import last_parent, scope_under
from callgym.apis.inferred.service.inputs import cleared_by
from callgym.apis.inferred.service.model import Resource, as_list
from callgym.apis.inferred.service.naming import segments, snake
from callgym.apis.inferred.service.tools import Tool
from callgym.apis.inferred.tasks.finders import free_words, members_words, part
from callgym.apis.inferred.tasks.guide import Guide, Values, is_alike, is_open
from callgym.apis.inferred.tasks.wording import (
    described,
    field_words,
    in_words,
    is_prose,
    label_rank,
    link_words,
    listed,
    quoted,
    under,
    value_words,
)
from callgym.sim.patterns import Anything
from callgym.sim.state.diff import value_at
from callgym.sim.state.frozen import Record, same
from callgym.tasks.composer import Draft, Named, Parts, Rule
from callgym.tasks.generated import UnsuitableDraw
from callgym.tasks.texts import ExactText

_NO_VERB = re.compile(r".*([^s]s|ed|ion|ment|al|ing|active|state)")
_ENDED = re.compile(r"done|paid|void|sent|succeeded|(cancell?|complet|clos|fail|expir|finish|delet|refund|reject)ed")
_UNDOES = re.compile(r"un.*|re(open|store|activate|sume|try|fund)|archive")


def verb_of(tool: Tool) -> str:
    """The verb that ends an action's path, if it is one word that a person could use."""
    word = snake(segments(tool.plan.endpoint.path)[-1]).removesuffix(f"_{tool.resource.noun}")
    # In `/repos/{id}/public`, the word is the state itself.
    states = {snake(str(each)) for pair in tool.plan.sets.items() for each in pair}
    is_verb = word.isalpha() and not _NO_VERB.fullmatch(word) and word not in states
    return word if is_verb and tool.plan.action == "act" and tool.plan.endpoint.method != "DELETE" else ""


class Acts:
    """The acts of one tool. Each is done to a record of its resource or, for a new or a sole record, to the parent."""

    def __init__(self, guide: Guide, tool: Tool) -> None:
        self._guide, self._tool, self._plan, self._resource = guide, tool, tool.plan, tool.resource
        self._noun, self._collection = guide.nouns[tool.resource], guide.records.collections[tool.resource]
        resource, is_own = tool.resource, tool.name in guide.simulation.overridden
        # The trial does not run the user's own handlers. Each write's effect is checked as it is drawn.
        usable = [x for x in (*tool.needed, *tool.optional) if x in tool.proven or (is_own and x in resource.fields)]
        # The policy forbids other ways to a state that an action may reach only from some others.
        guarded = {name for each in guide.of(resource, "act") if each.plan.only_from for name in each.plan.sets}
        plain = set(guide.plain_fields(resource)).difference(guarded)
        self._fields = [each for each in usable if each in plain]
        self._links = [x for x in usable if x in resource.links and resource.links[x].target.key and x != resource.key]
        self._above = last_parent(tool.location)

    def add_to(self, parts: Parts, sequels: Sequence["Acts"], delete_weight: float) -> None:
        guide, tool, plan, resource, action = self._guide, self._tool, self._plan, self._resource, self._plan.action
        if self._above and not self._above.resource.key:
            return
        add_under = partial(parts.act, self._above and guide.kinds[self._above.resource], when=self._has_room)
        if resource.key and (action == "create" or plan.creates):
            add_under(joins=True)(part(self.create, tool.name))
            if sequels := [each for each in sequels if action == "create" and each.follows(tool)]:
                add_under(weight=0.5)(part(self.create_and_link, tool.name, sequels))
        add = partial(parts.act, guide.kinds[resource], when=self._suits) if resource.key else add_under
        add = partial(add, rules=self._rules(), each=True, joins=action != "delete")
        alike = guide.of(resource, *(["delete"] if action == "delete" else ["update", "replace", "act"]))
        changed = {*plan.params, *plan.sets}
        is_one_way = not any(
            x is not tool and (action == "delete" or changed & {*x.plan.params, *x.plan.sets}) for x in alike
        )
        if action in ("update", "replace"):
            edits, twins = self._edits(), sum(bool(changed & {*x.plan.params}) for x in alike) or 1
            for function, names in edits:
                is_refusable = is_one_way and action == "update" and not tool.needed and function == self.set_state
                # All the ways to update a resource together weigh about as much as the one way to create it.
                weight = (3 if function == self.set_field else 1) / (len(edits) + 2) / twins
                is_for_each = function not in (self.set_field, self.copy_field)
                add(each=is_for_each, refusable=is_refusable, weight=weight)(part(function, tool.name, names))
        elif action == "act":
            add(refusable=is_one_way and not plan.params)(part(self.take_action, tool.name))
        elif action == "delete" and resource.key:
            add(refusable=is_one_way and not plan.params, weight=delete_weight)(part(self.delete, tool.name))
        elif plan.members and (action != "set_members" or tool.takes_many):
            add(each=action == "add_members")(part(self.change_members, tool.name))

    def _edits(self) -> list[tuple[Callable[..., str], list[str]]]:
        """The acts that suit an update, each with the fields that it may change."""
        guide, resource = self._guide, self._resource
        states = [each for each in self._fields if guide.choices(resource, each)]
        texts = [each for each in self._fields if each not in states]
        edits: list[tuple[Callable[..., str], list[str]]] = [
            (self.set_field, texts),
            (self.set_state, states),
            (self.raise_number, [x for x in texts if guide.is_number(resource, x) and guide.reader(resource, [x])]),
            (self.copy_field, [each for each in texts if self._can_copy(each)]),
            (self.relink, [each for each in self._links if not resource.links[each].many]),
            (self.edit_links, [each for each in self._links if resource.links[each].many]),
        ]
        return [each for each in edits if each[1]]

    def create(self, draft: Draft, parent: Named | None = None) -> str:
        return self._create(draft, *self._scope(draft, parent), {})[1]

    def create_and_link(self, sequels: Sequence["Acts"], draft: Draft, parent: Named | None = None) -> str:
        resource, sequel = self._resource, draft.one(sequels)
        made, words = self._create(draft, *self._scope(draft, parent), {})
        place = (*(self._plan.shown_at or ()), *resource.places.get(resource.key, (resource.key,)))
        shown = value_at(draft.results[draft.last.path], place)
        draft.require(str(shown) == str(made[resource.key]) and not re.search(r"[.{}\s]", "".join(place)))
        new = {str(made[resource.key]): draft.last.at(".".join(place))}
        return f"{words}, and then {sequel.create_for(draft, resource, Named(made, f'that new {self._noun}'), new)}"

    def follows(self, first: Tool) -> bool:
        """Whether its new record can be under, or link to, one that another tool has just made."""
        resource, above = self._resource, self._above
        # A goal can match a new id with another only where that id is not part of a longer one.
        is_simple = all(each.id_fields == (each.key,) for each in (resource, first.resource))
        if self._plan.action != "create" or resource is first.resource or not is_simple:
            return False
        if above and above.resource is first.resource:
            return above.scope_fields == first.location.scope_fields
        is_beside = self._tool.location.scope_fields in ((), first.location.scope_fields)
        return is_beside and any(resource.links[name].target is first.resource for name in self._links)

    def create_for(self, draft: Draft, target: Resource, made: Named, new: Values) -> str:
        location, above = self._tool.location, self._above
        if above and above.resource is target:
            scope = draft.one(as_list(scope_under(self._guide.shapes, location, made)))
            where = f"{free_words(location, scope)} {under(target, 'for')} {made}"
            return self._create(draft, scope, where, {}, new)[1]
        name = draft.one(each for each in self._links if self._resource.links[each].target is target)
        scope = {each: made[each] for each in location.scope_fields}
        return self._create(draft, scope, " in the same place" * bool(scope), {name: made}, new)[1]

    def set_field(self, names: Sequence[str], draft: Draft, subject: Named | None = None) -> str:
        record, named = self._record(draft, subject)
        name = self._guide.ranked(draft, self._resource, names)[0]
        value, field = self._value(draft, name, record), self._field(name)
        words = draft.given(_dictated(name, value), f"the new {field} that I have in mind")
        rest = self._change(draft, record, {name: value}, is_probed=True)
        has_one_name = sum(snake(each).endswith("name") for each in self._plan.params) == 1
        is_renamed = self._resource.key and label_rank(name) == 0 and field.endswith("name") and has_one_name
        first = f"rename {named}" if is_renamed else f"set the {field} of {named}"
        verb = draft.say(first, f"change the {field} of {named}", f"update the {field} of {named}")
        return f"{verb} to {words}{rest}"

    def set_state(self, names: Sequence[str], draft: Draft, subject: Named | None = None) -> str:
        record, named = self._record(draft, subject)
        name = self._guide.ranked(draft, self._resource, names)[0]
        value, field = self._value(draft, name, {}), self._field(name)
        # A flag that was never set may well be taken for one that is off.
        draft.require(value is not False or record.get(name), "it is off already")
        rest = self._change(draft, record, {name: value}, is_probed=True)
        if isinstance(value, bool):
            flag, state = quoted(in_words(self._plan.params[name].name)), "on" if value else "off"
            wordings = (f"turn {state} {flag} for {named}", f"set {flag} to {quoted(value)} for {named}")
            return draft.say(*wordings, f"switch {flag} {state} for {named}") + rest
        wordings = (f"set the {field} of {named} to", f"change the {field} of {named} to")
        return f"{draft.say(*wordings, f'switch the {field} of {named} to')} {quoted(value)}{rest}"

    def raise_number(self, names: Sequence[str], draft: Draft, subject: Named | None = None) -> str:
        record, named = self._record(draft, subject)
        name, step = self._guide.ranked(draft, self._resource, names)[0], draft.one((1, 2, 3, 5, 10, 15, 25))
        old, step = record.get(name), step * draft.one((1, 1, -1))
        if not isinstance(old, int | float) or round(old, 2) != old or old + step <= 0:
            raise UnsuitableDraw("it has no such number")
        rest = self._change(draft, record, {name: round(old + step, 2)}, reads=[name])
        verb = draft.say("raise", "increase", "put up") if step > 0 else draft.say("lower", "reduce", "bring down")
        return f"{verb} the {self._field(name)} of {named} by {abs(step)}{rest}"

    def copy_field(self, names: Sequence[str], draft: Draft, record: Named) -> str:
        name = self._guide.ranked(draft, self._resource, names)[0]
        other, field = self._source(draft, name, record), self._field(name)
        rest = self._change(draft, record, {name: other[name]}, is_probed=True, is_dictated=False)
        wordings = (f"give {record} the same {field} as {other}", f"copy the {field} of {other} to {record}")
        return draft.say(*wordings, f"make the {field} of {record} match that of {other}") + rest

    def relink(self, names: Sequence[str], draft: Draft, subject: Named | None = None) -> str:
        record, named = self._record(draft, subject)
        name = draft.one(names)
        target, role = self._target(draft, name, record), link_words(name)
        rest = self._change(draft, record, {name: target[self._resource.links[name].target.key]}, is_probed=True)
        wordings = (f"change the {role} of {named} to {target}", f"make {target} the {role} of {named}")
        return draft.say(*wordings, f"switch the {role} of {named} to {target}") + rest

    def edit_links(self, names: Sequence[str], draft: Draft, subject: Named | None = None) -> str:
        """Add to or take from a list of links. The rest of the list is read, and sent back."""
        record, named = self._record(draft, subject)
        name, adds = draft.one(names), draft.random.random() < 0.6
        key, held = self._resource.links[name].target.key, as_list(record.get(name))
        target = self._target(draft, name, record, None if adds else held)
        draft.require(adds != (str(target[key]) in map(str, held)), "it is there already")
        keys = [*held, target[key]] if adds else [each for each in held if str(each) != str(target[key])]
        rest = self._change(draft, record, {name: keys}, reads=[name], is_probed=True)
        return _membership(draft, target, f"the {link_words(name)} of {named}", adds=adds) + rest

    def take_action(self, draft: Draft, subject: Named | None = None) -> str:
        record, named = self._record(draft, subject)
        rest = self._change(draft, record, {}, is_probed=True)
        states = [f"its {in_words(name)} is {quoted(value)}" for name, value in self._plan.sets.items()]
        if verb := verb_of(self._tool):
            return draft.say(f"{verb} {named}", f"go ahead and {verb} {named}", f"{verb} {named} for me") + rest
        return f"{draft.say('change', 'update', 'alter')} {named} so that {listed(states)}{rest}"

    def delete(self, draft: Draft, record: Named) -> str:
        guide, resource = self._guide, self._resource
        guide.reach(draft, self._tool.location, record, [*self._tool.needed, *self._plan.only_from])
        self._write(draft, self._tool.arguments(record, {name: record.get(name) for name in self._tool.needed}))
        removed = [(name, id) for name, id, _, after in draft.world.written() if after is None]
        draft.require(draft.breaking or removed == [(self._collection.name, resource.id_of(record))], "it does more")
        return draft.say(f"delete {record}", f"go ahead and delete {record}", f"permanently delete {record}")

    def change_members(self, draft: Draft, subject: Named | None = None) -> str:
        guide, tool, plan, members = self._guide, self._tool, self._plan, self._plan.members
        assert members is not None
        owner, _ = self._record(draft, subject)
        target, held = members.target, guide.records.members(draft.world, self._resource, owner, members)
        adds = plan.action == "add_members" or (plan.action == "set_members" and draft.random.random() < 0.6)
        others = guide.within(draft, target, guide.records.shared_scope(self._resource, owner, target))
        chosen = draft.one(others if adds else held)
        draft.require(chosen != owner and (chosen in held) != adds, "it is a member already")
        member = guide.find(draft, target, chosen)
        guide.reach(draft, tool.location, owner)
        if plan.member_key != target.key:
            guide.look(draft, target, chosen, [plan.member_key])
        lists = [x for x in guide.of(self._resource, "list_members") if x.plan.members == members]
        lists = [x for x in lists if x.location == tool.location and guide.shows(x, target.key) and is_open(x)]
        sent = [chosen]
        if plan.action == "set_members":
            reader = draft.one(each for each in lists if guide.shows(each, plan.member_key))
            guide.scan(draft, reader, reader.arguments(owner) | reader.showing({}), held, held)
            guide.select(draft, target, {}, lambda _: members.is_inverse)
            sent = [*held, chosen] if adds else [each for each in held if each != chosen]
            draft.require(sent, "no member would be left")
        for reader in lists[:1]:
            draft.shown_by(reader.name, **guide.checked(draft, reader, reader.arguments(owner) | reader.showing({})))
        self._write(draft, tool.member_arguments(owner, sent))
        now: Values = draft.world.get(self._collection, self._resource.id_of(owner)) or {**owner, members.field: []}
        keys = {each[target.key] for each in guide.records.members(draft.world, self._resource, now, members)}
        draft.require(draft.breaking or keys == {each[target.key] for each in held} ^ {chosen[target.key]})
        words, where = members_words(tool), "" if self._resource.key else free_words(tool.location, owner)
        whose = f"the {words} of {subject}" if subject else f"my {words}"
        return _membership(draft, member, whose + where, adds=adds)

    def _rules(self) -> list[Rule]:
        if not (only_from := self._plan.only_from) or not self._resource.key:
            return []
        states = listed([f"{in_words(x)} is {' or '.join(map(quoted, each))}" for x, each in only_from.items()])
        policy = f"`{self._tool.name}` is allowed only where the {self._noun}'s {states}. Find no way around that."

        def forbids(_: Draft, record: Record) -> bool:
            return not all(any(same(record.get(name), x) for x in each) for name, each in only_from.items())

        return [Rule("wrong_state", "the record's state does not allow that.", policy, forbids=forbids)]

    def _has_room(self, draft: Draft, parent: Record) -> bool:
        assert self._above is not None
        is_there = scope_under(self._guide.shapes, self._tool.location, parent) is not None
        return is_there and self._guide.may_be_subject(self._above.resource, draft, parent)

    def _suits(self, draft: Draft, record: Record) -> bool:
        guide, resource, sets = self._guide, self._resource, self._plan.sets
        if not self._tool.reaches(record) or not guide.may_be_subject(resource, draft, record):
            return False
        if self._plan.action == "delete":
            # What is under a record would go with it, and a link to it would dangle.
            return all(x.links[name].many for x, name, _ in guide.records.dependents(draft.world, resource, record))
        # With no rule to go by, a careful agent might well refuse to cancel what is done.
        has_ended = any(_ENDED.fullmatch(str(record.get(name)).lower()) for name in sets)
        if has_ended and not self._plan.only_from and not _UNDOES.fullmatch(verb_of(self._tool)):
            return False
        return not sets or not all((record.get(name) or None) == (x or None) for name, x in sets.items())

    def _scope(self, draft: Draft, parent: Named | None) -> tuple[dict[str, Any], str]:
        """The values of the path's parameters under a parent, and the words for that place."""
        location = self._tool.location
        scope = draft.one(as_list(scope_under(self._guide.shapes, location, parent or {})))
        if parent is None or self._above is None:
            return scope, free_words(location, scope)
        self._guide.reach(draft, self._above, parent)
        return scope, f"{free_words(location, scope)} {under(self._above.resource, 'for')} {parent}"

    def _record(self, draft: Draft, subject: Named | None) -> tuple[Record, str]:
        """The record that the tool changes, and the words for it."""
        if self._resource.key:
            assert subject is not None
            return subject, subject.words
        scope, where = self._scope(draft, subject)
        draft.claim((self._resource.name, self._resource.id_of(scope)))
        return self._guide.records.sole(draft.world, self._resource, scope), f"the {self._noun}{where}"

    def _field(self, name: str) -> str:
        return field_words(self._plan.params[name].name if name in self._plan.params else name)

    def _sampler(self, draft: Draft) -> Sampler:
        return TaskSampler(self._guide.shapes, self._resource.noun, draft.random)

    def _value(self, draft: Draft, name: str, record: Values, sampler: Sampler | None = None) -> Any:
        """A new value for a field. A label is one that no other record has."""
        guide, resource = self._guide, self._resource
        schema = self._plan.params[name].schema if name in self._plan.params else resource.key_schemas[-1]
        value = (sampler or self._sampler(draft)).sendable(resource, name, schema, record.get(name))
        draft.require(value is not None and not is_alike(value, record.get(name)), f"no value suits {name}")
        if name == resource.key or (label_rank(name) in (0, 1) and guide.is_text(resource, name)):
            scope = {each: record[each] for each in resource.scope_fields if each in record}
            siblings = guide.within(draft, resource, scope)
            draft.require(not any(is_alike(each.get(name), value) for each in siblings), "that name is taken")
            draft.claim((resource.name, *scope.values(), str(value).casefold()))
        return value

    def _target(self, draft: Draft, name: str, record: Values, among: Sequence[Any] | None = None) -> Named:
        """Find a record that a link may point to."""
        guide, resource, link = self._guide, self._resource, self._resource.links[name]
        draft.require(not draft.world.written(), "a finder would come upon a record that is not there at the start")
        shared = guide.records.shared_scope(resource, record, link.target)
        draft.require(link.target.key and shared.keys() >= set(link.target.id_fields) - {link.target.key})
        found = guide.within(draft, link.target, shared)
        target = draft.one(x for x in found if among is None or str(x[link.target.key]) in map(str, among))
        # A record that became its own ancestor would make no sense.
        above: Record | None = target
        for _ in found if link.target is resource else ():
            draft.require(above != record, "the links would form a circle")
            above = above and guide.records.linked(draft.world, resource, above, link, above.get(name))
        return guide.find(draft, link.target, target)

    def _can_copy(self, name: str) -> bool:
        """Whether two records might well share a field's value, and a read shows it."""
        is_own = label_rank(name) in (0, 1) or name == self._resource.key
        return bool(self._resource.key and not is_own and self._guide.reader(self._resource, [name]))

    def _source(self, draft: Draft, name: str, record: Values) -> Named:
        """Find and read another record, whose value of a field is to be copied."""
        guide, resource = self._guide, self._resource
        others = guide.within(draft, resource, {x: record[x] for x in resource.scope_fields if x in record})
        found = draft.one(
            x for x in others if x.get(name) not in (None, "") and not is_alike(x[name], record.get(name))
        )
        named = guide.find(draft, resource, found)
        guide.look(draft, resource, found, [name])
        return named

    def _details(
        self, draft: Draft, names: Sequence[str], record: Values, sampler: Sampler, linked: Mapping[str, Named]
    ) -> tuple[dict[str, Any], list[str]]:
        """New values for some fields, and a phrase for each. The links come last, since their words are long."""
        fields, phrases, links = {}, [], self._resource.links
        for name in sorted(names, key=lambda each: each in links):
            if link := links.get(name):
                target, role = linked.get(name) or self._target(draft, name, record), link_words(name)
                fields[name] = [target[link.target.key]] if link.many else target[link.target.key]
                joint = "as the only one of" if link.many else "in" if role.endswith(" field") else "as"
                phrases.append(f"{target} {joint} its {role}")
            else:
                fields[name] = value = self._value(draft, name, record, sampler)
                field, words = self._field(name), _dictated(name, value)
                is_noun = not isinstance(value, bool) and not field.endswith('" field')
                phrases.append(f"the {field} {words}" if is_noun else f"{quoted(in_words(name))} set to {words}")
        return fields, phrases

    def _create(
        self, draft: Draft, scope: Values, where: str, linked: Mapping[str, Named], new: Values | None = None
    ) -> tuple[Record, str]:
        """Make a record. `new` has the placeholder for the key of one that the same request has just made."""
        guide, resource, tool, key = self._guide, self._resource, self._tool, self._resource.key
        names = list(dict.fromkeys([*([key] if self._plan.creates else []), *tool.needed, *linked]))
        labels = [x for x in (*names, *self._fields) if label_rank(x) == 0 and guide.is_text(resource, x)][:1]
        names = [each for each in names if each not in labels]
        optional = guide.ranked(draft, resource, (x for x in self._fields if x not in (*names, *labels)))
        names += optional[: max(draft.random.randint(1, 3) - len(names), not labels)]
        free = [each for each in self._links if each not in names and not resource.links[each].owns]
        names += [draft.one(free)] if free and not new and draft.random.random() < 0.5 else []
        # Where nothing else has to be looked up, a value often comes from another record.
        borrows = not (new or self._above or resource.links.keys() & names) and draft.random.random() < 0.7
        copied = [each for each in names if borrows and each in self._fields and self._can_copy(each)][:1]
        sampler, label = self._sampler(draft), ""
        said, phrases = self._details(draft, [x for x in names if x not in copied], scope, sampler, linked)
        for name in labels:
            said[name] = self._value(draft, name, scope, sampler)
            words, withheld = quoted(said[name]), f"the {self._field(name)} that I have in mind"
            label = (
                f" {described(name, words)}" if new or draft.given(words, withheld) == words else f" with {withheld}"
            )
        fields = dict(said)
        for name in copied:
            fields[name] = (other := self._source(draft, name, scope))[name]
            phrases.append(f"the same {self._field(name)} as {other}")
        draft.require(fields or scope, "nothing can be said of it")
        known = {each[:2] for each in draft.world.written()}
        self._write(draft, tool.arguments({**scope, key: fields.get(key)}, fields), said, new)
        made = [each for each in draft.world.written() if each[:2] not in known]
        name, _, before, record = draft.one(made)
        if len(made) > 1 or name != self._collection.name or before or not record or not _holds(record, fields):
            raise UnsuitableDraw("it does something else")
        # A goal matches a new id with any other, but not a new number that is only a part of the id, or beside it.
        minted = [
            x for x in dict.fromkeys([key, "id"]) if x in record and x not in fields and (x,) != resource.id_fields
        ]
        draft.accept(self._collection, dict.fromkeys(minted, Anything()))
        verb = draft.say("create a new", "add a new", "set up a new")
        return record, f"{verb} {self._noun}{label}{where}" + f", with {listed(phrases)}" * bool(phrases)

    def _change(
        self,
        draft: Draft,
        record: Record,
        fields: Values,
        *,
        reads: Sequence[str] = (),
        is_probed: bool = False,
        is_dictated: bool = True,
    ) -> str:
        """Set some fields, and keep all the others. Returns the words for what else the tool must be given."""
        guide, resource, tool, plan = self._guide, self._resource, self._tool, self._plan
        needed = [each for each in tool.needed if each not in fields]
        kept = [x for x in (*needed, *cleared_by(guide.records, plan)) if x not in fields and record.get(x) is not None]
        kept = [x for x in dict.fromkeys(kept) if x in needed or record[x] != []]
        more, phrases = self._details(
            draft, [each for each in needed if each not in kept], record, self._sampler(draft), {}
        )
        guide.reach(draft, tool.location, record, [*reads, *kept, *plan.only_from])
        if kept:
            # What is sent back must not be what another request changes.
            guide.select(draft, resource, {name: record[name] for name in resource.id_fields}, lambda _: True)
        planned = {**fields, **more, **plan.sets}
        if is_probed and (reader := guide.reader(resource, planned, "read")):
            draft.shown_by(reader.name, **guide.checked(draft, reader, reader.arguments(record)))
        sent = {name: record[name] for name in kept} | {**fields, **more}
        self._write(draft, tool.arguments(record, sent), {**fields, **more} if is_dictated else more)
        if not draft.breaking:
            id = resource.id_of(record)
            draft.require([each[:2] for each in draft.world.written()] == [(self._collection.name, id)], "it does more")
            after = guide.records.sole(draft.world, resource, {name: record[name] for name in resource.id_fields})
            others = {*record, *after}.difference(planned, resource.timestamps, resource.stamps)
            is_kept = all(same(record.get(name), after.get(name)) for name in others)
            draft.require(is_kept and _holds(after, planned), "it changes what the request does not name")
        return f", with {listed(phrases)}" * bool(phrases)

    def _write(self, draft: Draft, arguments: Values, said: Values | None = None, new: Values | None = None) -> None:
        texts = {x: ExactText(x) for name, x in (said or {}).items() if _is_dictated(name, x)}
        draft.write(self._tool.name, **self._guide.checked(draft, self._tool, arguments, {**texts, **(new or {})}))


def _dictated(name: str, value: Any) -> str:
    return f"exactly {quoted(value)}" if _is_dictated(name, value) else value_words(value)


def _is_dictated(name: str, value: Any) -> bool:
    return is_prose(name) and isinstance(value, str) and " " in value and not re.search(r"[$\[]", value)


def _holds(record: Values, fields: Values) -> bool:
    return all(is_alike(record.get(name), value) for name, value in fields.items())


def _membership(draft: Draft, member: Named, group: str, *, adds: bool) -> str:
    if adds:
        return draft.say(f"add {member} to {group}", f"put {member} in {group}", f"include {member} in {group}")
    return draft.say(f"remove {member} from {group}", f"take {member} out of {group}", f"drop {member} from {group}")
