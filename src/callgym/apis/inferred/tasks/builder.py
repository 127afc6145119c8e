"""The builder of tasks for an OpenAPI spec."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.layouts import schema_at
from callgym.apis.inferred.service.model import Location, Resource
from callgym.apis.inferred.service.naming import snake
from callgym.apis.inferred.service.simulation import Tool
from callgym.apis.inferred.tasks.sampler import TaskSampler
from callgym.sim.api.arguments import parse_arguments
from callgym.sim.checks import LikeReference
from callgym.sim.execution import execute
from callgym.sim.state.diff import ABSENT, value_at
from callgym.sim.state.frozen import Record, to_text
from callgym.sim.task import Do, Say, Task, fill
from callgym.tasks.generated import UnsuitableDraw

_ALL_TOOLS_UP_TO = 24
_DISTRACTORS = 5
_MOST_PAGES = 3
_LABELS = re.compile(r"(.*_)?(name|title|subject|email|login|username|sku|slug|code|reference)")
_WEAK_LABELS = re.compile(r"(.*_)?(description|summary|notes?|body|text|content|message|reason)")


class NewKey(str):
    """A placeholder for the key of a record that the reference makes."""


class Found(NamedTuple):
    """How the instruction names a record, and the record as a result showed it, if one has."""

    phrase: str
    view: Mapping[str, Any] | None


def quoted(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def in_words(name: str) -> str:
    return snake(name).replace("_", " ")


class SpecBuilder:
    """Runs every call as it is added, writes too, on a fork of the world. So a task that is kept is solvable."""

    def __init__(self, simulation: Simulation, draw: TaskSampler) -> None:
        self.simulation, self.shapes, self.draw = simulation, simulation.shapes, draw
        self.operations = simulation.service.operations
        self.steps: list[Do] = []
        self.results: dict[str, Any] = {}
        self.world, self.stored = draw.world.fork(), simulation.records
        self._found: dict[tuple[Resource, str], Found] = {}
        self._involved: list[Resource] = []

    def tools(self, *actions: str, of: Resource | None = None) -> list[Tool]:
        usable = (each for each in self.simulation.tools if each.resource.key and not each.arguments.whole)
        return [each for each in usable if each.plan.action in actions and of in (None, each.resource)]

    def own_tools(self, *actions: str, of: Resource | None = None) -> list[Tool]:
        """The tools at a resource's shortest path. An instruction always names the parents in that path."""
        return [each for each in self.tools(*actions, of=of) if each.location.scope == each.resource.scope]

    def records(self, resource: Resource, fixed: Mapping[str, Any] | None = None) -> list[Record]:
        return list(self.stored.within(self.draw.world, resource, fixed or {}))

    def subject(self, resource: Resource) -> Record:
        return self.draw.subject(self.records(resource), resource.key)

    def call(self, tool: Tool, arguments: Mapping[str, Any]) -> Any:
        """Add a call and run it, unless it repeats a read. Returns the record or list in its result."""
        operation = self.operations[tool.name]
        if not operation.writes and (step := Do(tool.name, arguments)) in self.steps:
            return value_at(self.results[str(self.steps.index(step))], tool.plan.shown_at)
        given = parse_arguments(to_text(fill(arguments, self.results)))
        self.draw.require(operation.validator.is_valid(given))
        result = execute(self.world, operation, given)
        self.world.commit()
        self.draw.require(result.ok)
        self.results[str(len(self.steps))] = result.body
        self.steps.append(Do(tool.name, dict(arguments)))
        self._involved.append(tool.resource)
        return value_at(result.body, tool.plan.shown_at)

    def made_key(self, tool: Tool) -> NewKey:
        """The placeholder for the key of the record that the last call created."""
        place = (str(len(self.steps) - 1), *tool.plan.shown_at, tool.resource.key)
        self.draw.require(value_at(self.results, place) is not ABSENT and not re.search(r"[.{}]", "".join(place)))
        return NewKey("${" + ".".join(place) + "}")

    def path_arguments(self, tool: Tool, record: Mapping[str, Any]) -> dict[str, Any]:
        pairs = zip(tool.arguments.path, (*tool.location.scope_fields, tool.resource.key), strict=False)
        return {name: self._fitted(record.get(field), tool.arguments.schemas[name]) for name, field in pairs}

    def body_arguments(self, tool: Tool, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The tool's arguments for these fields, which are given in their stored form."""
        resource, body = tool.resource, {}
        for name, value in fields.items():
            schema = tool.handler.settable[name]
            if name in resource.links and self.shapes.kinds(schema) == {"object"} and not isinstance(value, dict):
                key = resource.links[name].target.key
                body[name] = {key: self._fitted(value, self.shapes.properties(schema).get(key))}
                self.draw.require(set(self.shapes.flat(schema).get("required", ())) <= {key})
            else:
                body[name] = self._fitted(value, schema)
        for name in reversed(tool.plan.sent_at):
            body = {name: body}
        self.draw.require(body.keys() <= tool.arguments.fields.keys())
        return {tool.arguments.fields[name]: value for name, value in body.items()}

    def _fitted(self, value: Any, schema: Any) -> Any:
        if isinstance(value, NewKey):
            return str(value)
        fitted = value if isinstance(value, dict | list) else self.shapes.fit(value, schema)
        # In a reference, `${` would start a placeholder.
        self.draw.require(value is not None and fitted is not ABSENT and "${" not in to_text(fitted))
        return fitted

    def required(self, tool: Tool) -> list[str]:
        names = self.shapes.flat(schema_at(self.shapes, tool.plan.endpoint.body, tool.plan.sent_at)).get("required", ())
        return [name for name in names if name in tool.handler.settable]

    def parents_phrase(self, location: Location, record: Mapping[str, Any]) -> str:
        """The words that say under which parents a record is. The reference looks those up."""
        words = ""
        for step in location.scope:
            if step.parent is None:
                words += f" for {in_words(step.field.removesuffix('_2'))} {quoted(record[step.field])}"
            else:
                link = location.resource.links[step.field]
                parent = self.stored.linked(self.world, location.resource, record, link, record.get(step.field))
                if parent is None:
                    raise UnsuitableDraw
                words = f" under {self.find(link.target, parent).phrase}"
        return words

    def find(self, resource: Resource, record: Record) -> Found:
        """Name a record by a unique field and look it up, if a list shows such a field. Otherwise name it by key."""
        known, key = (resource, resource.id_of(record)), resource.key
        if known not in self._found:
            self._found[known] = self._listed(resource, record) or Found(
                f"the {in_words(resource.noun)} with {in_words(key)} {quoted(record[key])}"
                + self.parents_phrase(Location(resource, resource.scope), record),
                None,
            )
        return self._found[known]

    def _listed(self, resource: Resource, record: Record) -> Found | None:
        lists = self.tools("list", of=resource)
        usable = [each for each in lists if set(each.arguments.required) <= set(each.arguments.path)]
        tool = min(usable, key=lambda each: len(each.arguments.path), default=None)
        if tool is None or tool.handler.listing is None:
            return None
        fixed = {name: record.get(name) for name in tool.location.scope_fields}
        siblings, key, listing = self.records(resource, fixed), resource.key, tool.handler.listing
        label = self._label(resource, record, siblings)
        if label is None or key not in resource.fields:
            return None
        phrase = f"the {in_words(resource.noun)} with {in_words(label)} {quoted(record[label])}"
        phrase += self.parents_phrase(tool.location, record)
        arguments = self.path_arguments(tool, record)
        by = next((name for name, field in listing.filters.items() if field == label), listing.roles.get("search"))
        if by is not None and self.shapes.kinds(tool.arguments.schemas[by]) == {"string"}:
            arguments[by] = self._fitted(record[label], tool.arguments.schemas[by])
        elif (size := listing.roles.get("size")) and (listing.size({}) or len(siblings)) < len(siblings):
            arguments[size] = int(min(self.shapes.flat(tool.arguments.schemas[size]).get("maximum", 100), 100))
        for _ in range(_MOST_PAGES):
            shown = self.call(tool, arguments)
            for view in shown if isinstance(shown, list) else ():
                if str(view.get(key)) == str(record[key]) and view.get(label) == record[label]:
                    return Found(phrase, view)
            if not (changed := listing.page(siblings, arguments, lambda _: set()).next_arguments):
                break
            arguments = {**arguments, **changed}
        raise UnsuitableDraw

    def _label(self, resource: Resource, record: Record, siblings: Iterable[Record]) -> str | None:
        others = [each for each in siblings if each is not record]
        for pattern in _LABELS, _WEAK_LABELS:
            names = [
                name
                for name, value in record.items()
                if isinstance(value, str) and value and pattern.fullmatch(snake(name)) and name in resource.fields
                if name != resource.key and name not in resource.links
                if all(str(each.get(name)).casefold() != value.casefold() for each in others)
            ]
            if names:
                return self.draw.one(names)
        return None

    def read_fields(self, resource: Resource, record: Record, names: Iterable[str]) -> None:
        """Read a record, unless a list has already shown these fields of it."""
        view, needed = self.find(resource, record).view, set(names)
        if view is None or not needed <= view.keys():
            tool = self.draw.one(self.own_tools("read", of=resource))
            view = self.call(tool, self.path_arguments(tool, record))
            self.draw.require(isinstance(view, dict) and needed <= view.keys())
            known = (resource, resource.id_of(record))
            self._found[known] = self._found[known]._replace(view=view)

    def finish(self, instruction: str) -> Task:
        """The task, if its reference both reads and changes something. A large API offers only some of its tools."""
        self.draw.require(any(not self.operations[step.tool].writes for step in self.steps) and self.world.diff())
        listed, tools = sorted(name for name, operation in self.operations.items() if operation.listed), None
        if len(listed) > _ALL_TOOLS_UP_TO:
            needed = {each.name for each in self.simulation.tools if each.resource in self._involved}
            needed.update(step.tool for step in self.steps)
            others = [name for name in listed if name not in needed]
            tools = sorted(needed.union(self.draw.random.sample(others, min(_DISTRACTORS, len(others)))))
        return Task("", instruction, reference=[*self.steps, Say("That is done.")], goal=[LikeReference()], tools=tools)
