"""Create, read, list, update, delete and actions, for any resource."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, urlencode

from callgym.apis.inferred.service.envelopes import SUCCESS, fields_for, page_facts, wrapped
from callgym.apis.inferred.service.inputs import Arguments, Inputs, invalid
from callgym.apis.inferred.service.layouts import nested, ok_schema, schema_at
from callgym.apis.inferred.service.listing import Listing
from callgym.apis.inferred.service.model import Plan, Resource, as_list
from callgym.apis.inferred.service.records import Records, Seen
from callgym.sim.api.replies import Reply, ToolError
from callgym.sim.patterns import shown
from callgym.sim.state.frozen import Record, same, to_text
from callgym.sim.state.world import World


class Handler:
    """The inferred handler of one operation. Each action is the method of that name."""

    def __init__(self, records: Records, plan: Plan, root: str) -> None:
        assert plan.location is not None
        self._records, self._shapes, self._plan, self._form, self._root = records, records.shapes, plan, plan.form, root
        self._location, self._resource = plan.location, plan.resource
        self._collection = records.collections[plan.resource]
        self._ok_schema = ok_schema(plan.endpoint)
        self._inputs = Inputs(records, plan)
        answers = {str(status): each for status, each in (plan.endpoint.raw.get("responses") or {}).items()}
        headers = (self._shapes.spec.resolve(answers.get("201") or {})).get("headers") or ()
        self._shows_location = plan.resource.has_own_path and "location" in map(str.lower, headers)
        is_list = plan.action == "list" or plan.lists_members
        self.listing = Listing(self._shapes, plan.form, plan.listed) if is_list else None

    def list(self, world: World, arguments: Arguments) -> Any:
        fixed = self._scope(world, arguments)
        return self._page(world, self._records.within(world, self._resource, fixed), arguments, fixed)

    def read(self, world: World, arguments: Arguments) -> Any:
        return self._shown(world, self._current(world, arguments))

    def create(self, world: World, arguments: Arguments) -> Any:
        record = self._add(world, arguments, self._scope(world, arguments))
        body = self._shown(world, record)
        if not self._shows_location:
            return body
        key = quote(to_text(record[self._resource.key]), safe="")
        return Reply(body, headers={"Location": f"{self._url(arguments).rstrip('/')}/{key}"})

    def update(self, world: World, arguments: Arguments) -> Any:
        resource, plan = self._resource, self._plan
        if plan.creates:
            fixed = {**self._scope(world, arguments), resource.key: self._values(arguments)[-1]}
            if self._records.find(world, resource, fixed) is None:
                status = 201 if "201" in plan.endpoint.responses else None
                return Reply(self._shown(world, self._add(world, arguments, fixed), status), status)
        record = self._allowed(self._current(world, arguments))
        fields = self._inputs.changed(world, arguments, record) | plan.sets
        if not all(same(record.get(name), value) for name, value in plan.sets.items()):
            fields |= {name: self._records.timestamp(resource, name, world.now) for name in plan.stamps}
        record = self._records.change(world, resource, record, fields)
        status = next((int(each) for each in ("200", "204") if plan.creates and each in plan.endpoint.responses), None)
        return Reply(self._shown(world, record, status), status)

    replace = act = update

    def delete(self, world: World, arguments: Arguments) -> Any:
        resource, record = self._resource, self._allowed(self._current(world, arguments))
        if "409" in self._plan.endpoint.responses:
            for holder, name, _ in self._records.dependents(world, resource, record):
                if holder.inputs and not holder.links[name].many:
                    raise ToolError(f"This {resource.noun} is still used by some of {holder.name}.", status=409)
        view = self._records.show(world, resource, record)
        self._records.remove(world, resource, record)
        place = self._plan.shown_at or ()
        if self._plan.endpoint.success == 204 or not self._shapes.kinds(self._ok_schema):
            return {}
        flags = fields_for(self._shapes, self._ok_schema, SUCCESS) if not place else {}
        known = self._shapes.properties(schema_at(self._shapes, self._ok_schema, place))
        content = flags | {name: value for name, value in view.items() if name in known}
        return wrapped(self._shapes, self._ok_schema, place, content, SUCCESS)

    def _page(self, world: World, found: Iterable[Record], arguments: Arguments, fixed: Mapping[str, Any]) -> Any:
        assert self.listing is not None and self._plan.shown_at is not None
        resource, item_at = self._plan.listed, self._plan.item_at

        def later(cursor: Any) -> set[str]:
            table = world[self._records.collections[resource]]
            try:
                return {resource.id_of(x) for x in table.scan(after=resource.id_of({**fixed, resource.key: cursor}))}
            except KeyError:
                raise invalid(f"{shown(cursor)} is no cursor of this list.") from None

        page = self.listing.page(found, arguments, later)
        link = self._link({**arguments, **page.next_arguments}) if page.next_arguments else None
        seen: Seen = {}
        views = (self._records.show(world, resource, each, seen=seen) for each in page.records)
        content = [nested({item_at: view}) if item_at else view for view in views]
        body = wrapped(self._shapes, self._ok_schema, self._plan.shown_at, content, page_facts(page, link))
        return Reply(body, headers={"Link": f'<{link}>; rel="next"'}) if link else body

    def _values(self, arguments: Arguments) -> tuple[Any, ...]:
        return tuple(arguments[name] for name in self._form.path)

    def _scope(self, world: World, arguments: Arguments) -> dict[str, Any]:
        return self._records.scope(world, self._location, self._values(arguments))

    def _current(self, world: World, arguments: Arguments) -> Record:
        resource, depth = self._resource, len(self._location.scope)
        if not resource.key:
            return self._records.sole(world, resource, self._scope(world, arguments))
        values = self._values(arguments)[: depth + 1]
        if len(values) == depth:
            values = (*values, self._inputs.sent(arguments).get(resource.key))
        return self._records.require(world, self._location, values)

    def _allowed(self, record: Record) -> Record:
        for name, values in self._plan.only_from.items():
            if not any(same(record.get(name), each) for each in values):
                cause = f"its {name} is {shown(record.get(name))}, and must be {' or '.join(map(shown, values))}"
                raise ToolError(f"That cannot be done to this {self._resource.noun}: {cause}.", status=409)
        return record

    def _add(self, world: World, arguments: Arguments, fixed: Mapping[str, Any]) -> Record:
        records, resource, key = self._records, self._resource, self._resource.key
        fields = self._inputs.for_new(world, arguments, fixed)
        is_minted = fields.get(key) is None
        if is_minted and key in resource.links:
            raise invalid(f"{key} is required.")
        if is_minted:
            fields[key] = records.new_key(world, resource, resource.key_schemas, fixed)
        elif resource.id_of(fields) in world[self._collection]:
            raise ToolError(f"There is a {resource.noun} with {key} {shown(fields[key])} already.", status=409)
        if "id" in resource.fields and "id" not in fields:
            fields["id"] = records.new_key(world, resource, [resource.fields["id"]], fixed)
        if problem := records.bad_field(resource, fields):
            raise invalid(f"The {problem}.")
        return world[self._collection].add(records.completed(world, resource, fields), minted=is_minted)

    def _shown(self, world: World, record: Record, status: int | None = None, of: Resource | None = None) -> Any:
        shapes, schema, place = self._shapes, self._ok_schema, self._plan.shown_at
        if (status or self._plan.endpoint.success) == 204 or schema is None:
            return {}
        if place is None:
            return wrapped(shapes, schema, (), fields_for(shapes, schema, SUCCESS), SUCCESS)
        return wrapped(shapes, schema, place, self._records.show(world, of or self._resource, record), SUCCESS)

    def _url(self, arguments: Arguments) -> str:
        path = self._plan.endpoint.path
        for name in self._form.path:
            path = path.replace(f"{{{name}}}", quote(to_text(arguments[name]), safe=""))
        return self._root + path

    def _link(self, arguments: Arguments) -> str:
        query = []
        for name, parameter in self._form.query.items():
            texts = [to_text(each) for each in as_list(arguments.get(name)) if each is not None]
            texts = [parameter.separator.join(texts)] if parameter.separator and texts else texts
            query += [(parameter.name, text) for text in texts]
        return f"{self._url(arguments)}?{urlencode(query)}"
