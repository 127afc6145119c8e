import copy
import json

import pytest

from callgym.fidelity.drift import drift
from callgym.fidelity.verification import verify

LABEL = {"$ref": "#/components/schemas/label"}
PATH = "/repos/{owner}/{repo}/labels"
TEXT = {"type": "string"}


def content(schema):
    return {"content": {"application/json": {"schema": schema}}}


def spec():
    """A little of GitHub's, with a schema that holds itself."""
    body = {"type": "object", "required": ["name"], "properties": {"name": TEXT, "color": TEXT, "description": TEXT}}
    fields = {"name": TEXT, "color": TEXT, "default": {"type": "boolean"}, "parent": LABEL}
    label = {"type": "object", "required": ["name"], "properties": fields | {"kind": {"enum": ["plain", "scoped"]}}}
    listing = {"parameters": [], "responses": {"200": content({"type": "array", "items": LABEL})}}
    creating = {"requestBody": content(body) | {"required": True}, "responses": {"201": content(LABEL)}}
    paths = {PATH: {"get": listing, "post": creating}, "/emojis": {"get": {"responses": {"200": content(TEXT)}}}}
    return json.loads(json.dumps({"openapi": "3.0.3", "paths": paths, "components": {"schemas": {"label": label}}}))


def label(document):
    return document["components"]["schemas"]["label"]


def creating(document):
    return document["paths"][PATH]["post"]


def body(document):
    return creating(document)["requestBody"]["content"]["application/json"]["schema"]


def rename(fields, old, new):
    fields[new] = fields.pop(old)


@pytest.fixture
def files(tmp_path):
    def write(change):
        new = copy.deepcopy(old := spec())
        change(new)
        for name, document in (("old.json", old), ("new.json", new)):
            (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / "old.json", tmp_path / "new.json"

    return write


def add_parameter(document, required):
    parameter = {"name": "scope", "in": "query", "required": required, "schema": TEXT}
    document["paths"][PATH]["get"]["parameters"].append(parameter)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda x: rename(x["paths"], PATH, PATH.replace("repo}", "name}")), []),
        (lambda x: x["paths"].pop("/emojis"), [("operation_removed", "GET /emojis", True)]),
        (lambda x: label(x)["properties"].pop("color"), [("field_removed", "label.color", True)]),
        (lambda x: rename(label(x)["properties"], "color", "hex_color"), [("field_renamed", "label.color", True)]),
        (lambda x: label(x)["properties"].update(size=TEXT), [("field_added", "label.size", False)]),
        (lambda x: label(x).update(required=[]), [("field_optional", "label.name", True)]),
        (lambda x: label(x)["properties"].update(default=TEXT), [("type_changed", "label.default", True)]),
        (lambda x: label(x)["properties"]["color"].update(nullable=True), [("type_changed", "label.color", True)]),
        (lambda x: label(x)["properties"]["kind"]["enum"].pop(), [("enum_removed", "label.kind", True)]),
        (lambda x: label(x)["properties"]["kind"]["enum"].append("new"), [("enum_added", "label.kind", False)]),
        (lambda x: body(x)["required"].append("color"), [("parameter_required", f"POST {PATH} body.color", True)]),
        (lambda x: body(x)["properties"].pop("color"), [("parameter_removed", f"POST {PATH} body.color", True)]),
        (
            lambda x: body(x)["properties"]["color"].update(nullable=True),
            [("type_changed", f"POST {PATH} body.color", False)],
        ),
        (lambda x: add_parameter(x, True), [("parameter_required", f"GET {PATH} parameter.scope", True)]),
        (lambda x: add_parameter(x, False), [("parameter_added", f"GET {PATH} parameter.scope", False)]),
        (lambda x: creating(x)["responses"].update({"201": {}}), [("type_changed", f"POST {PATH} response", True)]),
        (
            lambda x: rename(creating(x)["requestBody"]["content"], "application/json", "multipart/form-data"),
            [("type_changed", f"POST {PATH} body", True)],
        ),
    ],
)
def test_each_kind_of_change_is_found_once_and_judged(cli, files, change, expected):
    printed = cli("drift", *files(change), "--json")
    assert [(each["kind"], each["where"], each["breaking"]) for each in printed.json["changes"]] == expected
    assert printed.code == any(breaking for _, _, breaking in expected)


def pet_spec(base="/v1", path="/pets/{id}", id="integer", owner=("name", "age")):
    owners = {"type": "object", "additionalProperties": {"properties": dict.fromkeys(owner, TEXT)}}
    blank = {"name": "id", "in": "path", "required": True, "schema": {"type": id}}
    reading = {"parameters": [blank], "responses": {"200": content({"properties": {"owners": owners}})}}
    return {"openapi": "3.0.3", "servers": [{"url": f"https://pets.example{base}"}], "paths": {path: {"get": reading}}}


@pytest.mark.parametrize(
    ("changed", "breaking"),
    [
        ({"id": "boolean"}, ["type_changed"]),
        ({"owner": ["name"]}, ["field_removed"]),
        ({"base": "/v2"}, ["operation_removed"]),
        ({"base": "", "path": "/v1/pets/{id}"}, []),
    ],
)
def test_blanks_maps_and_the_base_path_are_compared(tmp_path, changed, breaking):
    for name, document in (("old.json", pet_spec()), ("new.json", pet_spec(**changed))):
        (tmp_path / name).write_text(json.dumps(document))
    changes = drift(tmp_path / "old.json", tmp_path / "new.json").changes
    assert [each.kind for each in changes if each.breaking] == breaking


@pytest.mark.slow
def test_a_change_leads_to_its_operations_and_tasks(files):
    def change(document):
        label(document)["properties"].pop("color")
        document["paths"].pop("/emojis")

    found = drift(*files(change), service="github")
    reached, unreached = found.changes
    assert reached.operations == reached.stale == ["github_create_label", "github_list_labels"]
    assert "github/copy_repository_label" in reached.tasks
    assert "github/tag_release" not in reached.tasks
    assert (unreached.operations, unreached.tasks, found.passed) == ([], [], False)


def test_another_services_spec_is_refused(cli, files):
    old, new = files(lambda _: None)
    for arguments in (("drift", old, new, "--service", "slack"), ("verify", "slack", "--spec", old)):
        printed = cli(*arguments)
        assert printed.code == 2
        assert "that service's spec" in printed.err


@pytest.mark.parametrize(
    ("change", "place"),
    [
        (lambda x: body(x)["required"].append("color"), "parameter.color"),
        (lambda x: body(x)["properties"].pop("color"), "parameter.color"),
        (lambda x: body(x)["properties"].update(color={"type": "integer"}), "parameter.color"),
        (lambda x: label(x)["required"].append("kind"), "response"),
        (lambda x: rename(x["paths"][PATH]["post"]["responses"], "201", "200"), "status"),
        (lambda x: x["paths"][PATH].pop("post"), "route"),
    ],
)
def test_verify_notices_what_a_new_spec_breaks(files, change, place):
    before, after = (verify("github", specs=[each]).spec.verdicts["github_create_label"] for each in files(change))
    assert {each.place for each in set(after.differences) - set(before.differences)} == {place}


@pytest.mark.slow
def test_three_years_of_stripe(cli, data):
    specs = sorted((data / "specs").glob("stripe-spec3-*"))
    printed = cli("drift", *specs, "--service", "stripe", "--json")
    breaking = {each["where"]: each for each in printed.json["changes"] if each["breaking"]}
    assert printed.code == 1
    assert breaking["GET /v1/invoices/upcoming"]["kind"] == "operation_removed"
    assert breaking["subscription.current_period_end"]["kind"] == "field_removed"
    assert breaking["invoice.payment_intent"]["kind"] == "field_removed"
    assert "stripe_get_invoice" in breaking["invoice.payment_intent"]["operations"]
    assert "stripe/change_plan" in breaking["subscription.current_period_end"]["tasks"]
    assert printed.json["stale"] == []
