import runpy
from collections import Counter
from functools import cache

import pytest

import callgym
from callgym.diagnose.check import check
from callgym.sim.checks import Outcome
from tests.apis.inferred.service.specs import CLINIC, INTEGER, TEXT, array, crud, operation, ref, spec, thing
from tests.apis.inferred.tasks.fairness import passes, passes_backwards, unknowable, writes_of

EXAMPLE = CLINIC.with_name("override.py")
STATUS = {"type": "string", "enum": ["open", "shipped", "canceled"]}
NOTE = {"name": TEXT, "body": TEXT, "size": INTEGER}
NOTES = spec(crud("/notes", "Note", thing("name", **NOTE)), Note=thing("id", id=TEXT, **NOTE))
ORDERS = spec(
    {
        "GET /orders": operation(array(ref("Order"))),
        "GET /orders/{id}": operation(ref("Order")),
        "PATCH /orders/{id}": operation(ref("Order"), thing(name=TEXT, status=STATUS)),
        "POST /orders/{id}/cancel": operation(ref("Order")),
    },
    Order=thing("id", "status", id=TEXT, name=TEXT, status=STATUS),
)


@cache
def clinic():
    return callgym.load(CLINIC, size=10)


def notes(count, name="Note {}", body="Text {}"):
    return [{"id": f"note_{x}", "name": name.format(x), "body": body.format(x), "size": x + 1} for x in range(count)]


def changes(suite, task):
    return suite.solution(task).world.diff()


def assert_fair(suite):
    assert suite.tasks
    for task in suite.tasks:
        assert passes(suite, task) and passes_backwards(suite, task) is not False, task.instruction
        assert unknowable(suite, task) == [], task.instruction


def test_tasks_have_levels_and_are_fair():
    assert [task.level for task in clinic().tasks] == [1, 2, 3, 4, 5] * 2
    assert_fair(clinic())
    ids = {str(x["id"]) for records in clinic().tasks[0].world.records().values() for x in records}
    assert not [id for task in clinic().tasks for id in ids if id in task.instruction]


def test_each_split_and_seed_has_its_own_world_and_an_id_is_the_same_task_in_any_load():
    other = clinic().load(split="test", size=1, seed=4, level=2).tasks[0]
    assert (other.id, other.level) == ("test-4-1", 2) and clinic().task(other.id).instruction == other.instruction
    worlds = (clinic().world, clinic().tasks[0].world, other.world)
    assert len({next(iter(world["owners"]))["id"] for world in worlds}) == 3


def test_load_keeps_what_the_user_changed():
    suite = clinic().load(size=1, level=3)
    suite.policy, suite.max_turns = "Be brief.", 7
    again = suite.load(size=2)
    assert (again.policy, again.max_turns, again.version) == ("Be brief.", 7, 2)
    assert suite.source["level"] == 3 and "level" not in again.source and again.source["size"] == 2


def test_no_task_is_drawn_until_one_is_asked_for(monkeypatch):
    monkeypatch.setattr("callgym.apis.inferred.tasks.suite.task_world", lambda *_: pytest.fail("A world was built."))
    assert callgym.from_openapi(NOTES).start().call("list_notes", {}).ok


@pytest.mark.parametrize(
    "routes",
    [
        {"GET /cities/{id}": operation(thing(id=TEXT))},
        {
            "GET /cities/{id}": operation(thing(id=TEXT, name=TEXT)),
            "POST /cities": operation(thing(id=TEXT, name=TEXT), thing("name", name=TEXT)),
        },
    ],
)
def test_a_spec_with_nothing_to_read_and_then_write_has_no_tasks(routes):
    assert len(callgym.from_openapi(spec(routes)).tasks) == 0


def test_one_own_record_gives_a_task_at_every_level():
    routes = {route: each for route, each in crud("/notes", "Note", thing(**NOTE)).items() if route[:3] in "GET DELETE"}
    suite = callgym.from_openapi(spec(routes, Note=thing("id", id=TEXT, **NOTE)), records={"notes": notes(1)})
    tasks = suite.load(split="test", size=5).tasks
    assert [task.level for task in tasks] == [1, 2, 3, 4, 5] and all(passes(suite, task) for task in tasks)


def test_a_fifth_of_own_records_are_changed_only_in_test():
    suite, held_out = callgym.from_openapi(NOTES, records={"notes": notes(15)}), {"note_4", "note_9", "note_14"}
    train, test = (
        {x.id for task in suite.load(split=split, size=10, level=1).tasks for x in changes(suite, task) if x.before}
        for split in ("train", "test")
    )
    assert train and test and train.isdisjoint(held_out) and test <= held_out


def test_a_put_that_clears_is_sent_all_that_the_request_leaves_alone():
    routes = {route: each for route, each in crud("/notes", "Note", thing()).items() if route.startswith("GET")}
    tag = {"type": "string", "enum": ["note"]}
    routes["PUT /notes/{id}"] = operation(ref("Note"), thing("type", type=tag, tags=array(TEXT), **NOTE))
    document = spec(routes, Note=thing("id", id=TEXT, type=tag, tags=array(TEXT), **NOTE))
    for corrections in None, {"PUT /notes/{id}": {"replaces": True}}:
        suite = callgym.from_openapi(document, corrections=corrections).load(size=5, level=1)
        assert_fair(suite)
        for task in suite.tasks:
            (change,) = changes(suite, task)
            assert len(change.after) == 1 and None not in change.after.values()
    sent = suite.solution(task).calls[-1].arguments
    assert sent.keys() == {"id", "type", "tags", *NOTE}


def test_text_in_records_stays_text():
    routes = {route: each for route, each in crud("/notes", "Note", thing()).items() if route.startswith("GET")}
    routes["PUT /notes/{id}"] = operation(ref("Note"), thing("name", **NOTE))
    own = notes(4, '${{HOME}} "{0}" {{}}', "Costs ${{0.id}} or $${{x}} [sic] {0}")
    suite = callgym.from_openapi(spec(routes, Note=thing("id", id=TEXT, **NOTE)), records={"notes": own})
    suite = suite.load(size=8, level=1)
    assert all(passes(suite, task) for task in suite.tasks)
    assert any("${HOME}" in task.instruction for task in suite.tasks)
    assert any("${0.id} or $${x}" in suite.solution(task).calls[-1].arguments["body"] for task in suite.tasks)


def test_a_label_that_another_record_has_in_another_case_names_neither():
    own = notes(4)
    own[1]["name"] = "NOTE 0"
    suite = callgym.from_openapi(NOTES, records={"notes": own}).load(size=15, level=1)
    words = " ".join(task.instruction for task in suite.tasks).lower()
    assert 'named "note 2"' in words or 'named "note 3"' in words
    assert 'named "note 0"' not in words


def test_a_link_that_is_sent_as_a_bare_number_is_traced_to_the_read_that_showed_it():
    routes = {
        "GET /servers": operation(array(ref("Server"))),
        "GET /volumes/{id}": operation(ref("Volume")),
        "POST /volumes": operation(ref("Volume"), thing("server", name=TEXT, server=INTEGER), status=201),
    }
    schemas = {
        "Server": thing("id", id=INTEGER, name=TEXT),
        "Volume": thing("id", id=INTEGER, name=TEXT, server=INTEGER),
    }
    task = callgym.from_openapi(spec(routes, **schemas)).tasks[0]
    assert task.reference[-2].arguments["server"].startswith("${0.")


def test_an_action_with_allowed_states_is_sometimes_to_be_declined():
    suite = callgym.from_openapi(ORDERS, corrections={"POST /orders/{id}/cancel": {"from": ["open"]}})
    suite = suite.load(size=30, level=1)
    declined = [task for task in suite.tasks if Outcome("declined") in task.goal]
    assert declined and not any(changes(suite, task) for task in declined) and all(passes(suite, x) for x in declined)
    assert 'status is "open"' in suite.policy and not suite.reasons
    # No request takes the way round the rule that the policy forbids.
    assert not [call for task in suite.tasks for call in suite.solution(task).calls if "status" in call.arguments]


@pytest.mark.parametrize(("fields", "is_used"), [({}, True), ({"name": "Lost"}, False)])
def test_an_override_is_used_only_if_it_does_what_the_request_says(fields, is_used):
    def cancel(world, id):
        return world["orders"].update(id, status="canceled", **fields)

    suite = callgym.from_openapi(ORDERS, overrides={"POST /orders/{id}/cancel": cancel}).load(size=10, level=1)
    assert any("cancel" in tool for task in suite.tasks for tool in writes_of(suite, task)) == is_used


@pytest.mark.slow
def test_members_settings_and_rival_tools():
    team, user = {"name": TEXT, "lead_id": TEXT}, {"name": TEXT, "email": TEXT}
    routes = crud("/teams", "Team", thing("name", **team)) | crud("/users", "User", thing("name", **user))
    routes |= {
        "POST /users/{id}/teams": operation(ref("Team"), thing("name", **team), status=201),
        "GET /teams/{id}/members": operation(array(ref("User"))),
        "PUT /teams/{id}/members/{user_id}": operation(status=204),
        "DELETE /teams/{id}/members/{user_id}": operation(status=204),
        "GET /teams/{id}/settings": operation(ref("Settings")),
        "PATCH /teams/{id}/settings": operation(ref("Settings"), ref("Settings")),
    }
    schemas = {"Team": thing("id", id=TEXT, **team), "User": thing("id", id=TEXT, **user)}
    suite = callgym.from_openapi(spec(routes, Settings=thing(quota=INTEGER, motto=TEXT), **schemas)).load(size=60)
    assert_fair(suite)
    plans = suite.service.simulation.plans
    used = Counter(plans[tool].endpoint.route for task in suite.tasks for tool in writes_of(suite, task))
    assert used.keys() >= {route for route in routes if "/members/" in route or route.startswith("PATCH")}
    creates = {name for name, plan in plans.items() if plan.action == "create" and plan.resource.name == "teams"}
    offered = [creates.intersection(x.tools or plans) for x in suite.tasks if creates.intersection(writes_of(suite, x))]
    assert len(creates) == 2 and {len(each) for each in offered} == {1}


@pytest.mark.slow
def test_check_finds_nothing():
    report = check(clinic().load(size=20), rewards=["outcome", "gated"])
    assert report.findings == [] and report.tried["wrong_value"] > 20


@pytest.mark.slow
def test_a_specs_path_is_a_suite_to_the_commands(cli, tmp_path):
    out, edited = tmp_path / "out.jsonl", tmp_path / "clinic.yaml"
    ran = cli("run", CLINIC, "--tasks", 7, "--group", 4, "--split", "test", "--level", 2, "--out", out, "--json")
    assert ran.json["unscored"] == 0 and 0 < ran.json["success_rate"] < 1
    assert {int(each.task_id.rpartition("-")[2]) % 5 for each in callgym.read(out)} == {1}
    assert cli("replay", out, "--suite", CLINIC, "--json").json["verdicts_agreed"] == 28
    edited.write_text(CLINIC.read_text().replace("parrot", "ferret"))
    assert "was made with data" in cli("replay", out, "--suite", edited).err
    assert len(cli("list", CLINIC, "--tasks", 1, "--json").json["inferred"]["operations"]) == 14


def test_a_task_file_can_use_a_specs_service(tmp_path):
    (path := tmp_path / "tasks.yaml").write_text(
        f"services: {CLINIC}\n"
        "tasks: [{id: a, instruction: Add Ada., goal: [{added: owners, fields: {name: Ada}}]}]"
    )
    episode = callgym.load(path).start("a")
    episode.call("create_owner", {"name": "Ada", "email": "ada@example.com"})
    assert episode.finish().success


@pytest.mark.slow
def test_the_example_goes_from_a_spec_to_an_audit(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    printed = capsys.readouterr().out
    assert "1 overridden" in printed and "of 224 scored rollouts" in printed and "needs the simulator" not in printed


@pytest.mark.slow
def test_workers_give_the_same_rollouts_and_the_contract_holds(cli, tmp_path):
    for workers in 1, 2:
        cli("run", CLINIC, "--tasks", 14, "--workers", workers, "--out", tmp_path / f"{workers}.jsonl")
    one, two = ({each.task_id: each.messages for each in callgym.read(tmp_path / f"{n}.jsonl")} for n in (1, 2))
    assert len(one) == 14 and one == two
    report = callgym.check_contract(callgym.load(f"{EXAMPLE}:suite", size=4))
    assert report.findings == [] and not any("second process" in each for each in report.unavailable)


@pytest.mark.parametrize("key", ["Id", "note_id", "pk"])
def test_an_integer_key_of_any_name_is_traced_to_the_read_that_showed_it(key):
    source = spec(crud("/notes", "Note", thing("name", **NOTE), key=key), Note=thing(key, **{key: INTEGER}, **NOTE))
    assert "set_field" in {task.family for task in callgym.from_openapi(source).load(size=8, level=1).tasks}
