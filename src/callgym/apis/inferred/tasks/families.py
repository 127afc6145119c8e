"""Tasks for any spec. Each needs something that only a read gives, and then a write."""

from collections.abc import Mapping
from typing import Any

from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.model import Resource
from callgym.apis.inferred.service.naming import snake
from callgym.apis.inferred.service.shapes import SCALARS
from callgym.apis.inferred.service.simulation import Tool
from callgym.apis.inferred.tasks.builder import NewKey, SpecBuilder, in_words, quoted
from callgym.apis.inferred.tasks.sampler import Family, TaskSampler
from callgym.apis.inferred.tasks.samples import Sampler
from callgym.sim.state.frozen import Record, same
from callgym.sim.task import Task

_UPDATES = ("update", "replace")
_DESCRIPTIVE = ("name", "title", "subject", "email", "description", "body", "text")


class Families:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self.all: list[Family] = [
            *(self.set_field, self.create, self.delete, self.copy_field),
            *(self.raise_number, self.relink, self.create_and_link),
        ]

    def set_field(self, draw: TaskSampler) -> Task:
        builder, tool, record = self._about_a_record(draw, *_UPDATES)
        resource, name = tool.resource, draw.one(_editable(builder, tool))
        phrase = builder.find(resource, record).phrase
        value = Sampler(builder.shapes, resource.noun, draw.random).value(name, tool.handler.settable[name])
        _change(builder, tool, record, name, value)
        field, new = in_words(name), quoted(value)
        request = draw.wording(f"Set the {field} to {new} for {phrase}.", f"For {phrase}, change the {field} to {new}.")
        return builder.finish(request)

    def delete(self, draw: TaskSampler) -> Task:
        builder, tool, record = self._about_a_record(draw, "delete")
        phrase = builder.find(tool.resource, record).phrase
        builder.call(tool, builder.path_arguments(tool, record))
        draw.require(_stored(builder, tool.resource, record) is None)
        return builder.finish(draw.wording(f"Delete {phrase}.", f"We no longer need {phrase}. Please delete it."))

    def copy_field(self, draw: TaskSampler) -> Task:
        builder, tool, record = self._about_a_record(draw, *_UPDATES)
        resource, name = tool.resource, draw.one(_copyable(builder, tool))
        source = draw.one(each for each in _siblings(builder, resource, record) if name in each)
        phrase, other = builder.find(resource, record).phrase, builder.find(resource, source).phrase
        builder.read_fields(resource, source, [name])
        _change(builder, tool, record, name, source[name])
        return builder.finish(f"Give {phrase} the same {in_words(name)} as {other}.")

    def raise_number(self, draw: TaskSampler) -> Task:
        builder, tool, record = self._about_a_record(draw, *_UPDATES)
        resource, by = tool.resource, draw.random.randint(2, 9)
        name = draw.one(each for each in _copyable(builder, tool) if type(record.get(each)) is int)
        phrase = builder.find(resource, record).phrase
        builder.read_fields(resource, record, [name])
        _change(builder, tool, record, name, record[name] + by)
        field = in_words(name)
        request = draw.wording(f"For {phrase}, raise the {field} by {by}.", f"Add {by} to the {field} of {phrase}.")
        return builder.finish(request)

    def relink(self, draw: TaskSampler) -> Task:
        builder, tool, record = self._about_a_record(draw, *_UPDATES)
        resource, name = tool.resource, draw.one(_links(tool))
        target = resource.links[name].target
        chosen = draw.one(each for each in _targets(builder, resource, record, name) if each is not record)
        phrase, other = builder.find(resource, record).phrase, builder.find(target, chosen).phrase
        _change(builder, tool, record, name, chosen[target.key])
        return builder.finish(f"For {phrase}, change the {_role(name)} to {other}.")

    def create(self, draw: TaskSampler) -> Task:
        builder = SpecBuilder(self._simulation, draw)
        tool = draw.one(builder.tools("create"))
        return builder.finish(f"Create {_create(builder, tool, builder.subject(tool.resource), {})}.")

    def create_and_link(self, draw: TaskSampler) -> Task:
        builder = SpecBuilder(self._simulation, draw)
        second = draw.one(builder.tools("create"))
        resource, location = second.resource, second.location
        name = draw.one([*_links(second), *(step.field for step in location.scope if step.parent)])
        target = resource.links[name].target
        # With deeper nesting, the two records would have to agree on the parents that they share.
        draw.require(not target.scope and all(step.field == name for step in location.scope))
        first = draw.one(each for each in builder.tools("create", of=target) if not each.arguments.path)
        before = _create(builder, first, builder.subject(target), {})
        after = _create(builder, second, draw.one(builder.records(resource)), {name: builder.made_key(first)})
        return builder.finish(f"First create {before}. Then create {after}.")

    def _about_a_record(self, draw: TaskSampler, *actions: str) -> tuple[SpecBuilder, Tool, Record]:
        builder = SpecBuilder(self._simulation, draw)
        tool = draw.one(builder.own_tools(*actions))
        return builder, tool, builder.subject(tool.resource)


def _editable(builder: SpecBuilder, tool: Tool) -> list[str]:
    resource, shapes = tool.resource, builder.shapes
    kept = {resource.key, *resource.timestamps, *resource.links, *resource.scope_fields}
    return [
        name
        for name, schema in tool.handler.settable.items()
        if name in resource.fields and name not in kept and not snake(name).endswith("_id")
        if shapes.kinds(schema) and shapes.kinds(resource.fields[name]) <= shapes.kinds(schema) <= SCALARS
        if not shapes.flat(schema).get("writeOnly") and len(shapes.flat(schema).get("enum", "any")) > 1
    ]


def _copyable(builder: SpecBuilder, tool: Tool) -> list[str]:
    """The editable fields whose value only a read gives: no names, which an instruction may show, and no booleans."""
    return [
        name
        for name in _editable(builder, tool)
        if not snake(name).endswith((*_DESCRIPTIVE, "login", "sku", "slug", "code", "reference"))
        if builder.shapes.kinds(tool.handler.settable[name]) != {"boolean"}
    ]


def _links(tool: Tool) -> list[str]:
    single = (name for name, link in tool.resource.links.items() if not link.many)
    return [name for name in single if name in tool.handler.settable and name not in tool.location.scope_fields]


def _role(name: str) -> str:
    return in_words(name).removesuffix(" id")


def _siblings(builder: SpecBuilder, resource: Resource, record: Record) -> list[Record]:
    fixed = {name: record[name] for name in resource.scope_fields}
    return [each for each in builder.records(resource, fixed) if each is not record]


def _targets(builder: SpecBuilder, resource: Resource, record: Mapping[str, Any], name: str) -> list[Record]:
    target = resource.links[name].target
    return builder.records(target, builder.stored.shared_scope(resource, record, target))


def _stored(builder: SpecBuilder, resource: Resource, record: Record) -> Record | None:
    return builder.world.get(builder.stored.collections[resource], resource.id_of(record))


def _change(builder: SpecBuilder, tool: Tool, record: Record, name: str, value: Any) -> None:
    """Set one field. Whatever else the request needs, or would clear, is read first and sent back."""
    resource = tool.resource
    builder.draw.require(not same(value, record.get(name)))
    kept = [each for each in tool.handler.settable if each in record and each in resource.fields]
    kept = [each for each in kept if each not in resource.timestamps] if tool.plan.action == "replace" else []
    kept += [*builder.required(tool), *([resource.key] if len(tool.arguments.path) == len(resource.scope) else [])]
    kept = [each for each in dict.fromkeys(kept) if each != name and each not in tool.arguments.path]
    if kept:
        builder.read_fields(resource, record, kept)
    fields = {each: record.get(each) for each in kept} | {name: value}
    builder.call(tool, builder.path_arguments(tool, record) | builder.body_arguments(tool, fields))
    after = _stored(builder, resource, record) or Record()
    unasked = [each for each in tool.handler.settable if each != name and each not in resource.timestamps]
    builder.draw.require(same(after.get(name), value) and all(same(after.get(x), record.get(x)) for x in unasked))


def _create(builder: SpecBuilder, tool: Tool, model: Record, new: Mapping[str, NewKey]) -> str:
    """Create a record under the same parents as `model`, and return the words that ask for it."""
    resource, location, draw = tool.resource, tool.location, builder.draw
    fixed = location.scope_fields
    if new.keys().isdisjoint(fixed):
        place = builder.parents_phrase(location, model)
    else:
        place = f" under that new {in_words(resource.links[fixed[0]].target.noun)}"
    editable, links, required = _editable(builder, tool), _links(tool), builder.required(tool)
    names = [*required, *[each for each in editable if snake(each) in _DESCRIPTIVE][:1], *new]
    names += draw.random.sample(links, min(len(links), 1)) + draw.random.sample(editable, min(len(editable), 1))
    sampler, fields, words = Sampler(builder.shapes, resource.noun, draw.random), dict[str, Any](), {}
    for name in dict.fromkeys(each for each in names if each not in fixed):
        if name in new:
            fields[name], words[name] = new[name], f"that new {in_words(resource.links[name].target.noun)}"
        elif link := resource.links.get(name):
            chosen = draw.one(_targets(builder, resource, model, name))
            key = chosen[link.target.key]
            fields[name], words[name] = [key] if link.many else key, builder.find(link.target, chosen).phrase
        else:
            draw.require(name not in resource.timestamps and (name != "id" or name in required))
            fields[name] = sampler.value(name, tool.handler.settable[name])
            words[name] = quoted(fields[name])
            draw.require(fields[name] not in ({}, []))
    if not builder.steps:
        name = draw.one(each for each in _copyable(builder, tool) if each in model)
        fields[name], words[name] = model[name], f"the same as that of {builder.find(resource, model).phrase}"
        builder.read_fields(resource, model, [name])
    draw.require(fields)
    before = len(builder.world.diff())
    repeated = {x: new.get(x, model.get(x)) for x in required if x in fixed and x not in tool.arguments.path}
    builder.call(tool, builder.path_arguments(tool, {**model, **new}) | builder.body_arguments(tool, fields | repeated))
    draw.require(len(builder.world.diff()) > before)
    listed = "; ".join(f"{_role(name) if name in resource.links else in_words(name)}: {words[name]}" for name in fields)
    return f"a new {in_words(resource.noun)}{place} ({listed})"
