"""The readiness gate, on specs with one flaw each."""

import json

import pytest

import callgym
from callgym.diagnose.check.readiness import check_readiness
from callgym.diagnose.check_result import CheckResult
from tests.apis.inferred.service.specs import CLINIC, INTEGER, TEXT, array, crud, operation, spec, states, thing

NAMED = thing("name", name=TEXT, city=TEXT)
RECORD = thing("id", "name", id=INTEGER, name=TEXT, city=TEXT)


def with_people(routes, **schemas):
    return spec(crud("/people", "Person", NAMED) | routes, Person=RECORD, **schemas)


def gate(source, **options):
    """The gate alone. The rest of `check` is slow, and the tests of the command run it."""
    suite = source if isinstance(source, callgym.Suite) else callgym.from_openapi(source, **options)
    result = CheckResult(suite=suite.name, tasks=0)
    check_readiness(suite, result)
    return result


def findings(source, **options):
    return {each.code: each.summary for each in gate(source, **options).findings}


@pytest.mark.parametrize(
    ("body", "sent", "shown"),
    [
        (thing("name", name=TEXT, text=TEXT), "text", "body"),
        (thing("name", "blurb", name=TEXT, blurb=TEXT), "blurb", "pitch"),
        (thing(blurb=TEXT), "blurb", "pitch"),
    ],
)
def test_a_write_that_does_not_read_back_fails_the_gate_and_gets_no_task(body, sent, shown):
    fields = {name: each for name, each in body["properties"].items() if name != sent}
    source = with_people(crud("/notes", "Note", body), Note=thing("id", id=INTEGER, **fields, **{shown: TEXT}))
    suite = callgym.from_openapi(source)
    assert states(suite)["POST /notes"] == "failed" and "failed" in suite.inferred.headline
    assert not any("create_note" in each.name for each in suite._definition.composer.parts)
    assert f"{{fields: {{{sent}: {shown}}}}}" in findings(suite)["write_not_read_back"]
    assert findings(source, corrections={"/notes": {"fields": {sent: shown}}}) == {}


def test_a_parameter_that_is_never_shown_by_design_is_no_finding():
    login = thing("name", "password", name=TEXT, password=TEXT, notify={"type": "boolean"})
    assert findings(with_people(crud("/logins", "Login", login), Login=RECORD)) == {}


def test_a_required_parameter_that_is_like_no_field_is_a_note():
    note = thing("id", id=INTEGER, name=TEXT, caption=TEXT, footer=TEXT)
    source = with_people(crud("/notes", "Note", thing("blurb", name=TEXT, blurb=TEXT)), Note=note)
    result = gate(source)
    assert not result.findings and [x.change[-38:] for x in result.notes] == ["`POST /notes: {fields: {blurb: null}}`"]
    assert not gate(source, corrections={"/notes": {"fields": {"blurb": "caption"}}}).notes


def test_records_that_are_all_alike_fail_the_gate():
    people = [{"id": id, "name": "Ada", "city": "Leeds"} for id in range(1, 13)]
    source = with_people(crud("/teams", "Team", NAMED), Team=RECORD)
    assert "people: all 12 records are alike" in findings(source, records={"people": people})["records_alike"]


def test_a_link_that_leads_nowhere_fails_the_gate():
    order = thing("name", "buyer_id", name=TEXT, buyer_id=INTEGER)
    source = with_people(crud("/orders", "Order", order), Order={"allOf": [order, RECORD]})
    cause = findings(source)["dangling_link"]
    assert "buyer_id looks like a link, and leads to no resource, in 30 of 30" in cause and "/orders: {links:" in cause
    for target in "people", None:
        assert findings(source, corrections={"/orders": {"links": {"buyer_id": target}}}) == {}


@pytest.mark.parametrize(("method", "cause"), [("DELETE", "are deletes"), ("HEAD", "No task can be made")])
def test_tasks_of_one_kind_fail_the_gate(cli, tmp_path, method, cause):
    routes = {}
    for name in "people", "teams", "rooms":
        routes |= {f"GET /{name}": operation(array(RECORD)), f"{method} /{name}/{{id}}": operation(status=204)}
    (file := tmp_path / "api.json").write_text(json.dumps(spec(routes)))
    printed = cli("check", file, "--tasks", 1)
    assert printed.code == 1 and cause in " ".join(printed.out.split()) and "one_kind_of_task" in printed.out


@pytest.mark.parametrize(
    ("instruction", "kept", "is_found"),
    [("", {}, True), ("", {"city": "Leeds"}, False), (" Clear her city.", {}, False)],
)
def test_a_goal_that_demands_a_loss_which_the_request_never_named_fails_the_gate(tmp_path, instruction, kept, is_found):
    owner = {"id": 1, "name": "Ada", "email": "ada@example.com", "city": "Leeds"}
    arguments = {"owner_id": 1, "name": "Ida", "email": owner["email"], **kept}
    task = {
        "id": "rename",
        "instruction": f"Rename owner 1 to Ida.{instruction}",
        "reference": [{"call": "replace_owner", "arguments": arguments}],
    }
    file = tmp_path / "tasks.json"
    file.write_text(json.dumps({"services": str(CLINIC), "records": {"owners": [owner]}, "tasks": [task]}))
    found = [each.summary for each in callgym.check(file).findings if each.code == "unnamed_loss"]
    assert [("replace_owner erase city" in each) for each in found] == [True] * is_found


SPOTIFY = """
PUT /me/player: leave_out
PUT /me/player/pause: {sets: {is_playing: false}}
PUT /me/player/shuffle: {fields: {state: shuffle_state}}
PUT /me/player/repeat: {fields: {state: repeat_state}}
/playlists/{playlist_id}/tracks: leave_out
"""


@pytest.mark.slow
def test_spotify_is_ready_after_a_few_lines_of_corrections(data, tmp_path):
    source, file = data / "own-api" / "spotify.yaml.gz", tmp_path / "spotify.yaml"
    assert [each[:61] for each in findings(source).values()] == [
        "transfer-a-users-playback: no response shows what it is sent "
    ]
    file.write_text(f"spec: {source}{SPOTIFY}")
    assert callgym.check(file, size=15).findings == []
