import hashlib
import json
from collections import Counter

import pytest

import callgym
from callgym.openapi import read_spec
from tests.apis.inferred.service.specs import CLINIC, Api, crud, flaws, spec, thing

ADA = {"id": 1, "name": "Ada", "email": "ada@example.com"}
REX = {"id": 2, "name": "Rex", "species": "dog", "owner_id": 1}


def test_the_sandboxs_world_is_the_one_that_stored_task_files_name():
    """The hash is of the records that the first release with `from_openapi` made."""
    records = callgym.from_openapi(CLINIC).service.initial_records
    assert hashlib.sha256(json.dumps(records, sort_keys=True).encode()).hexdigest().startswith("0bb10575a9b5de7c")


def test_a_tasks_world_has_distinct_names_some_alike_and_lists_to_choose_from():
    world = callgym.from_openapi(CLINIC).tasks[0].world
    names = [each["name"] for kind in ("owners", "pets") for each in world[kind]]
    assert len(set(names)) == len(names) and any(x != y and x.startswith(y) for x in names for y in names)
    assert min(Counter(visit["pet_id"] for visit in world["visits"]).values()) >= 3


def test_invented_records_keep_to_their_schemas():
    fields = {
        "id": {"type": "string", "pattern": "^k_[^a-z_]{6}$"},
        "ratio": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        "step": {"type": "integer", "minimum": 103, "multipleOf": 50},
        "below": {"type": "integer", "maximum": -4},
        "name": {"type": "string", "maxLength": 3},
        "essay": {"type": "string", "minLength": 200},
        "host": {"type": "string", "format": "ipv4"},
        "tags": {"type": "array", "minItems": 3, "items": {"type": "string"}},
    }
    parsed = read_spec(spec(crud("/keys", "Key", thing(name=fields["name"])), Key=thing(*fields, **fields)))
    api = Api(parsed.document)
    api.ok("POST /keys", {"name": "new"})
    listed = api.ok("GET /keys")
    assert len(listed) == 31 and flaws(parsed, parsed.endpoints["GET /keys"], 200, listed) == []


def test_own_records_replace_the_invented_ones_and_the_rest_link_to_them(tmp_path):
    (path := tmp_path / "records.json").write_text(json.dumps({"owners": [ADA]}))
    api = Api(CLINIC, records=path)
    assert [each["name"] for each in api.ok("GET /owners")["items"]] == ["Ada"]
    assert {pet["owner_id"] for pet in api.episode.world["pets"]} == {1}
    assert api.suite.solution(api.suite.tasks[0]).world.diff()


def test_records_may_be_given_by_key():
    api = Api(CLINIC, records={"owners": {"7": {"name": "Ada", "email": "ada@example.com"}}, "pets": []})
    assert api.ok("GET /owners/7")["id"] == 7 and api.ok("GET /pets")["total"] == 0


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ({"owner": [ADA]}, "Did you mean 'owners'"),
        ({"owners": [{**ADA, "cty": "Leeds"}]}, "Record 1 of owners: .*Did you mean 'city'"),
        ({"owners": [{"name": "Ada"}]}, "lacks 'id'"),
        ({"owners": [ADA, ADA]}, "Two records"),
        ({"owners": "Ada"}, "must be a list"),
        ({"owners": [ADA], "pets": [{**REX, "species": "yak"}]}, 'species cannot be "yak"'),
        ({"pets": [REX]}, "owner_id 1 is not in owners. Give the records of owners too"),
    ],
)
def test_records_that_break_the_spec_are_refused_with_the_place(records, message):
    with pytest.raises(callgym.CallgymError, match=message):
        callgym.from_openapi(CLINIC, records=records)
