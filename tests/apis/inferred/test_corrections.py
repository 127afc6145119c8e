"""Corrections to what is inferred, and the command that writes the guesses as a file of them."""

import json

import pytest

import callgym
from callgym.errors import CallgymError
from tests.apis.inferred.service.specs import (
    CLINIC,
    INTEGER,
    TEXT,
    Api,
    array,
    crud,
    operation,
    ref,
    spec,
    states,
    thing,
)

NAMED = thing("name", name=TEXT)
ORDER = thing("name", name=TEXT, Blurb=TEXT, buyer_id=INTEGER, team_id=INTEGER)
STATUS = {"type": "string", "enum": ["new", "paid", "gone"]}
SHOP = spec(
    crud("/people", "Person", NAMED)
    | crud("/teams", "Team", NAMED)
    | crud("/orders", "Order", ORDER, key="ref")
    | {
        "PUT /orders/{ref}": operation(ref("Order"), ORDER),
        "POST /orders/{ref}/dispatch": operation(ref("Order")),
        "GET /clients/{id}": operation(ref("Client")),
        "GET /archive/teams": operation(array(ref("Team"))),
        "GET /archive/teams/{id}": operation(ref("Team")),
        "GET /teams/{id}/crew": operation(array(ref("Client"))),
        "PUT /teams/{id}/crew/{id2}": operation(),
    },
    Person=thing("id", id=INTEGER, name=TEXT),
    Client=thing("id", id=INTEGER, name=TEXT),
    Team=thing("id", id=INTEGER, name=TEXT),
    Order=thing("id", id=TEXT, number=TEXT, name=TEXT, pitch=TEXT, status=STATUS, buyer_id=INTEGER, team_id=INTEGER),
)


def shop(corrections):
    return Api(SHOP, corrections=corrections)


@pytest.fixture(scope="module")
def uncorrected():
    return callgym.from_openapi(SHOP)


@pytest.fixture
def plain(uncorrected):
    return Api(uncorrected)


def test_this_is_the_id(plain):
    api = shop({"/orders": {"id": "number"}})
    order = api.ok("GET /orders")[0]
    assert api.ok(f"GET /orders/{order['number']}") == order
    assert plain(f"GET /orders/{plain.ok('GET /orders')[0]['number']}")[0] == 404


@pytest.mark.parametrize("said", [{"/clients": {"same_as": "people"}}, {"/people": {"same_as": "/clients/{id}"}}])
def test_these_paths_are_one_resource(plain, said):
    for api, status in (shop(said), 200), (plain, 404):
        assert api(f"GET /clients/{api.ok('POST /people', {'name': 'Ada'})['id']}")[0] == status


def test_these_paths_are_two_resources(plain):
    for api, status in (shop({"/archive/teams": {"separate": True}}), 404), (plain, 200):
        assert api(f"GET /archive/teams/{api.ok('POST /teams', {'name': 'Dawn'})['id']}")[0] == status


@pytest.mark.parametrize("key", ["/orders", "orders", "POST /orders", "post /orders/"])
def test_this_parameter_is_that_field(plain, key):
    sent = {"name": "Tea", "Blurb": "Hot"}
    assert shop({key: {"fields": {"Blurb": "pitch"}}}).ok("POST /orders", sent)["pitch"] == "Hot"
    assert "pitch" not in plain.ok("POST /orders", sent)


def test_this_field_links_there_and_that_one_does_not(plain):
    api = shop({"/orders": {"links": {"buyer_id": "/people", "team_id": None}}})
    people = [each["id"] for each in api.ok("GET /people")]
    assert all(each["buyer_id"] in people for each in api.ok("GET /orders"))
    for each, statuses in (api, [400, 201]), (plain, [201, 400]):
        assert [each("POST /orders", {"name": "Tea", name: 1})[0] for name in ("buyer_id", "team_id")] == statuses


@pytest.mark.parametrize("states_before", [["paid"], "paid", {"status": ["paid"]}])
def test_this_action_sets_that_and_only_from_these_states(states_before):
    api = shop({"POST /orders/{ref}/dispatch": {"sets": {"status": "gone"}, "from": states_before}})
    new, paid = (next(x for x in api.ok("GET /orders") if x["status"] == status) for status in ("new", "paid"))
    status, error = api(f"POST /orders/{new['id']}/dispatch")
    assert status == 409 and 'its status is "new", and must be "paid"' in error["message"] and not api.episode.diff()
    assert api.ok(f"POST /orders/{paid['id']}/dispatch") == {**paid, "status": "gone"}


def test_a_delete_may_only_set_a_status():
    api = shop({"DELETE /orders/{id}": {"sets": {"status": "gone"}}})
    id = api.ok("POST /orders", {"name": "Tea"})["id"]
    api.ok(f"DELETE /orders/{id}")
    assert api.ok(f"GET /orders/{id}")["status"] == "gone"


def test_a_put_may_keep_what_it_leaves_out(plain):
    for api, is_kept in (shop({"PUT /orders/{ref}": {"replaces": False}}), True), (plain, False):
        order = api.ok("GET /orders")[0]
        assert ("team_id" in api.ok(f"PUT /orders/{order['id']}", {"name": "Tea"})) == is_kept


def test_these_are_members():
    api = shop({"/teams/{id}/crew": {"members": "people"}})
    team, person = api.ok("POST /teams", {"name": "Dawn"})["id"], api.ok("GET /people")[0]
    api.ok(f"PUT /teams/{team}/crew/{person['id']}")
    assert api.ok(f"GET /teams/{team}/crew") == [person]


def test_leave_this_out():
    api = shop({"/teams": "leave_out", "DELETE /people/{id}": "leave_out"})
    left = [route for route, state in states(api.suite).items() if state == "left out"]
    assert len(left) == 8 and all("/teams" in each or each == "DELETE /people/{id}" for each in left)
    assert api("GET /teams")[0] == 501 and "delete_person" not in api.episode.tools


@pytest.mark.parametrize(
    ("corrections", "cause"),
    [
        ({"/ordrs": {"id": "number"}}, "/ordrs: the spec has no such path. Did you mean '/orders"),
        ({"POST /ordrs": "leave_out"}, "no path, operation or resource of the spec. Did you mean 'POST /orders'"),
        ({"/orders": {"id": "numbr"}}, "has no 'numbr'. Did you mean 'number'"),
        ({"/orders": {"link": {}}}, "Did you mean 'links'"),
        ({"/orders": {"links": {"buyer": "people"}}}, "Did you mean 'buyer_id'"),
        ({"/orders": {"links": {"buyer_id": "peple"}}}, "Did you mean 'people'"),
        ({"/orders": {"fields": {"Blurb": "pich"}}}, "Did you mean 'pitch'"),
        ({"/orders": {"fields": {"Blrb": "pitch"}}}, "Did you mean 'Blurb'"),
        ({"/orders": {"sets": {"status": "gone"}}}, "`sets` belongs to an operation"),
        ({"POST /orders": {"id": "number"}}, "`id` belongs to a path"),
        ({"GET /orders": {"sets": {"status": "gone"}}}, "needs an operation that changes one record"),
        ({"POST /orders/{ref}/dispatch": {"sets": {"status": "lost"}}}, "It is one of: new, paid, gone"),
        ({"POST /orders/{ref}/dispatch": {"from": ["paid"]}}, "needs an operation that changes one record"),
        ({"/orders/{ref}/dispatch": {"id": "number"}}, "has no 'number'|this is no resource"),
        ({"/clients": {"same_as": "/nobody"}}, "`same_as` names /nobody, which is no resource"),
        ({"/orders": "leave out"}, "write `leave_out` or a mapping"),
        ({"/orders": {"id": "number"}, "/orders/{x}": {"separate": True}}, "is about the same thing"),
        ({"/orders": False}, "write `leave_out` or a mapping"),
        ({"record": "own.yaml"}, "Did you mean 'records'"),
        ({"/orders": {"leave_out": True, "id": "number"}}, "`id` cannot go with `leave_out`"),
        ({"/clients": {"same_as": "/people", "separate": True}}, "`separate` cannot go with `same_as`"),
        ({"/teams/{id}/crew": {"members": "people", "id": "name"}}, "`id` cannot go with `members`"),
        ({"POST /orders/{ref}/dispatch": {"sets": {"status": "gone"}, "from": []}}, "needs at least one state"),
        ({"DELETE /orders/{ref}": {"replaces": True}}, "`replaces` needs an operation that updates"),
        ({"DELETE /orders/{ref}": {"fields": {"why": "pitch"}}}, "`fields` needs an operation that changes"),
        ({"/orders": "leave_out", "PUT /orders/{ref}": {"replaces": False}}, "a correction leaves it out"),
    ],
)
def test_a_correction_that_would_change_nothing_is_refused_with_the_cause(corrections, cause):
    with pytest.raises(CallgymError, match=cause):
        shop(corrections)


def test_a_correction_must_suit_the_types_of_its_fields():
    sent = thing("name", name=TEXT, words=array(TEXT))
    lamp = thing("id", "on", id=INTEGER, name=TEXT, on={"type": "boolean"}, tags=array(TEXT))
    source = spec(crud("/lamps", "Lamp", sent) | {"POST /lamps/{id}/flip": operation(ref("Lamp"))}, Lamp=lamp)
    for corrections, cause in [
        ({"/lamps": {"id": "tags"}}, "tags is no text or number"),
        ({"/lamps": {"fields": {"words": "name"}}}, "words is a list, and name holds one value"),
        ({"POST /lamps/{id}/flip": {"sets": {"on": None}}}, "on cannot be null"),
    ]:
        with pytest.raises(CallgymError, match=cause):
            callgym.from_openapi(source, corrections=corrections)
    api = Api(source, corrections={"post  /lamps/{id}/flip": {"sets": {"on": True}, "from": False}})
    id = api.ok("POST /lamps", {"name": "Desk"})["id"]
    assert [api(f"POST /lamps/{id}/flip")[0] for _ in range(2)] == [200, 409]


def described(suite):
    return [suite.inferred, suite.service.initial_records]


def test_the_written_guesses_change_nothing_and_the_doubtful_come_first(cli, tmp_path, uncorrected):
    source, out = tmp_path / "api.json", tmp_path / "more" / "api.yaml"
    source.write_text(json.dumps(SHOP))
    out.parent.mkdir()
    assert cli("infer", source, "--out", out).code == 0
    text = out.read_text()
    places = [text.index(each) for each in ("No resource was found for buyer_id", "/dispatch", "/people: {id: id}")]
    assert places == sorted(places) and "spec: ../api.json" in text
    assert described(callgym.from_openapi(out)) == described(uncorrected)


def test_a_corrections_file_is_a_suite_and_is_never_overwritten_by_default(cli, tmp_path):
    file = tmp_path / "vets.yaml"
    lines = [
        f"spec: {CLINIC}",
        "records: {owners: [{id: 1, name: Ada, email: a@example.com}]}",
        "cancel_visit: leave_out",
    ]
    file.write_text("\n".join(lines))
    suite = callgym.load(file)
    assert (suite.name, len(suite.world["owners"])) == ("clinic", 1) and "1 left out" in suite.inferred.headline
    assert cli("infer", file, "--out", file).code == 2 and file.read_text() == "\n".join(lines)
    assert cli("infer", file, "--out", file, "--force").code == 0
    assert described(callgym.load(file)) == described(suite) and "/pets: {id: id" in file.read_text()


def test_a_corrections_file_must_name_a_spec_that_is_there(cli, tmp_path):
    (file := tmp_path / "api.yaml").write_text("spec: gone.json\n")
    printed = cli("check", file)
    assert printed.code == 2 and "`spec` must name the spec's file" in printed.err
