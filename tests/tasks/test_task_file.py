import json
import re
from itertools import product

import pytest

import callgym
from callgym import CallgymError
from callgym.files.documents import read_document, shaped
from callgym.runner import Scripted
from callgym.tasks.task_file import _File
from tests.paths import ROOT
from tests.tasks.endings import approve, reported

TASKS = """\
services: tests.shop:shop
records:
  customers:
    cus_1: {email: zoë@example.com, zip: 02134, joined: 2026-01-02, insured: no}
tasks:
  - id: 1
    split: train
    instruction: Add them.
    reference:
      - call: create_customer
        arguments: {email: new@example.com}
    goal:
      - added: customers
        fields: {email: {$contains: new}}
  - id: 2
    split: test
    instruction: Remove them.
    reference:
      - {call: delete_customer, arguments: {customer_id: cus_1}}
"""

DESK = """\
services: tests.shop:shop
reasons: {delivered: it has arrived., not_theirs: it is another customer's.}
records:
  customers: [{id: cus_1, email: a@example.com}]
  orders: [{id: ord_1, customer: cus_1, status: pending, total: 40}]
tasks:
  - id: cancel
    instruction: Cancel my order. What do I get back?
    user: {answers: [It is ord_1.]}
    reference:
      - say: Which order?
      - {call: cancel_order, arguments: {order_id: ord_1}}
    goal:
      - like_reference: true
      - {answer: refund, value: 40, tolerance: 0.5, description: In dollars.}
      - {answer: method, value: card, choices: [card, cash], needed: false}
  - id: decline
    instruction: Cancel my neighbour's order.
    goal: [{outcome: [declined, handed_over], reason: not_theirs}]
  - id: withdraw
    instruction: Cancel ord_1.
    reference:
      - {propose: cancel_order, arguments: {order_id: ord_1}, reply: "No, keep it."}
  - id: upgrade
    instruction: Put cus_1 on pro.
    user: {consents: [subscribe]}
    reference:
      - {call: subscribe, arguments: {customer_id: cus_1, plan: pro}}
"""
CANCEL = "cancel_order", {"order_id": "ord_1"}


@pytest.fixture
def load(tmp_path):
    def written(content, **options):
        (path := tmp_path / "tasks.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return callgym.load(path, **options)

    return written


@pytest.mark.parametrize(
    "saved", [TASKS, "\ufeff" + TASKS, TASKS.replace("\n", "\r\n"), f"---\n{TASKS}\n\n"], ids=range(4)
)
def test_a_file_as_it_is_saved_gives_the_same_suite(load, saved):
    suite = load(saved)
    assert suite.world["customers"]["cus_1"] == {
        "id": "cus_1",
        "email": "zoë@example.com",
        "zip": "02134",
        "joined": "2026-01-02",
        "insured": "no",
    }
    episode = suite.start("1")
    episode.call("create_customer", {"email": "NEW@elsewhere.example"})
    assert episode.finish().success and not suite.start("2").finish().success


def test_a_split_keeps_its_tasks(load):
    assert [task.id for task in load(TASKS, split="test").tasks] == ["2"]
    with pytest.raises(CallgymError, match="Did you mean 'test'"):
        load(TASKS, split="tests")


def test_tasks_can_be_set_in_a_built_in_world(load):
    suite = load("world: retail\ntasks: [{id: a, instruction: Hi, goal: [{called: list_all_product_types}]}]")
    episode = suite.start("a")
    assert "Turntable" in episode.call("list_all_product_types").body and episode.finish().success


def test_a_built_in_policy_asks_for_a_report_only_where_a_task_offers_one(load):
    tasks = "[{id: a, instruction: Hi, goal: [{called: calculate}]}, {id: b, instruction: Hi, goal: [{outcome: done}]}]"
    suite = load(f"world: retail\ntasks: {tasks}")
    without, having = (suite.start(id).messages[0]["content"] for id in "ab")
    for words in ("End with a report", "partly_done"):
        assert words in having and words not in without
    assert "Where a rule forbids" in without


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("instruction: Add", "instuction: Add", r"tasks\[0\].*Did you mean 'instruction'"),
        ("call: create_customer", "call: create_costumer", "Task 1: .*Did you mean 'create_customer'"),
        ("added: customers", "added: customer", "Task 1: .*Did you mean 'customers'"),
        ("added: customers", "changed: customers", "Task 1: The `changed` check needs `id`"),
        ("$contains", "$contain", "is not a pattern"),
        ("email: new@example.com", "email: '${nobody.id}'", "names no earlier call"),
        ("id: 2", "id: 1", "two tasks with the id '1'"),
        ("    split: train", "\tsplit: train", "line 7"),
        ("    split: train", "    instruction: Twice", "duplicate key"),
        ("tests.shop:shop", "tests.shop:shopp", "Did you mean 'shop'"),
        ("tests.shop:shop", "!!python/object/apply:os.getcwd []", "line 1"),
        ("services:", "format: 2\nservices:", "newer callgym"),
        (TASKS, "", "Expected `object`"),
        ("{customer_id: cus_1}", "{customer_id: ${0.id}}", "line 19: .*in quotes"),
    ],
    ids=range(14),
)
def test_a_mistake_names_the_file_the_place_and_the_cause(load, old, new, message):
    with pytest.raises(CallgymError, match=f"tasks.yaml: .*{message}"):
        load(TASKS.replace(old, new))


def test_another_encoding_is_named(load):
    with pytest.raises(CallgymError, match="not UTF-8"):
        load(TASKS.encode("cp1252"))


def test_aliases_that_explode_are_refused(load):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 10)]
    with pytest.raises(CallgymError, match="aliases expand"):
        load("\n".join(["a0: &a0 [x]", *levels]))


@pytest.mark.parametrize(
    ("answers", "success"),
    [
        ({"refund": 40.4}, True),
        ({"refund": 40, "method": "card"}, True),
        ({"refund": 41}, False),
        ({"refund": 40, "method": "cash"}, False),
        ({"method": "card"}, False),
    ],
)
def test_an_answer_has_a_tolerance_and_may_be_optional(load, answers, success):
    episode = load(DESK).start("cancel")
    approve(episode, *CANCEL)
    episode.call(*CANCEL)
    assert reported(episode, answers=answers).success is success


@pytest.mark.parametrize(
    ("outcome", "reason", "success"),
    [
        ("declined", "not_theirs", True),
        ("handed_over", "not_theirs", True),
        ("declined", "delivered", False),
        ("failed", "not_theirs", False),
    ],
)
def test_a_refusal_needs_one_of_its_outcomes_and_its_reason(load, outcome, reason, success):
    assert load(DESK).start("decline").finish(report={"outcome": outcome, "reason": reason}).success is success


def test_every_task_offers_the_files_reasons_and_answers(load):
    suite = load(DESK)
    first, *others = (suite.start(task).tools[-1]["function"]["parameters"]["properties"] for task in suite.tasks)
    assert others == [first] * 3
    assert first["reason"]["enum"] == ["delivered", "not_theirs"]
    assert "delivered: it has arrived." in first["reason"]["description"]
    assert first["answers"]["properties"] == {
        "method": {"type": "string", "enum": ["card", "cash"]},
        "refund": {"type": "number", "description": "In dollars."},
    }


def test_a_proposal_is_turned_down_and_must_have_been_made(load):
    episode = load(DESK).start("withdraw")
    assert episode.fork().finish(report={"outcome": "withdrawn"}).success is False
    answer = episode.call("request_approval", {"calls": [{"name": CANCEL[0], "arguments": CANCEL[1]}]})
    assert answer.body == {"approved": False, "reply": "No, keep it."}
    assert episode.finish(report={"outcome": "withdrawn"}).success is True


@pytest.mark.parametrize("consent", ["subscribe", "{tool: subscribe, terms: [upgrade]}"])
@pytest.mark.parametrize("asks", [True, False])
def test_a_consent_in_either_form_makes_a_tool_need_a_yes(load, consent, asks):
    episode = load(DESK.replace("[subscribe]", f"[{consent}]")).start("upgrade")
    call = "subscribe", {"customer_id": "cus_1", "plan": "pro"}
    if asks:
        approve(episode, *call)
    assert episode.call(*call).ok
    assert reported(episode).success is asks


@pytest.mark.parametrize("answer", ["It is ord_1.", "{when: order, say: It is ord_1.}"])
def test_a_users_answer_in_either_form_is_given_to_any_question(load, answer):
    episode = load(DESK.replace("[It is ord_1.]", f"[{answer}]")).start("cancel")
    assert episode.step("¿Cuál?").messages == [{"role": "user", "content": "It is ord_1."}]


def test_a_task_with_no_user_and_no_check_on_the_report_offers_none(load):
    assert "final_report" not in load(TASKS).start("1").traits


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[declined, handed_over]", "decline", "decline: .*no outcome. Did you mean 'declined'"),
        ("[declined, handed_over]", "[]", "decline: .*empty list for the outcome"),
        ("reason: not_theirs", "reason: not_their", "decline: .*no reason. Did you mean 'not_theirs'"),
        ("reason: not_theirs}", "reason: not_theirs}, {outcome: done}", "decline: .*two checks on the outcome"),
        ("value: 40, ", "", "cancel: The `answer` check needs `value`"),
        ("answer: method", "answer: refund", "cancel: .*two answers named 'refund'"),
        ("like_reference: true", "{outcome: done, value: 1}", "cancel: The `outcome` check takes no `value`"),
        (', reply: "No, keep it."', "", "withdraw: .*`propose`, with its `arguments` and the user's `reply`"),
        ("propose: cancel_order", "propose: cancel_ordr", "withdraw: .*Did you mean 'cancel_order'"),
        ("{order_id: ord_1}, reply", "{order: ord_1}, reply", "withdraw: .*invalid call of cancel_order"),
        ("[subscribe]", "[subscrbe]", "upgrade: .*Did you mean 'subscribe'"),
    ],
    ids=range(11),
)
def test_a_mistake_in_an_ending_names_the_task_and_the_cause(load, old, new, message):
    with pytest.raises(CallgymError, match=f"tasks.yaml: Task {message}"):
        load(DESK.replace(old, new))


def test_a_file_from_the_first_release_loads_and_its_references_pass(tmp_path):
    released = (ROOT / "tests" / "samples" / "library-tasks-format-1.yaml").read_text()
    (path := tmp_path / "tasks.yaml").write_text(released.replace("library:", f"{ROOT}/examples/library/library.py:"))
    assert [rollout.success for rollout in callgym.run(callgym.load(path), Scripted(rate=0))] == [True, True]


def test_keys_at_the_top_are_every_tasks_unless_it_has_its_own(load):
    top = "tools: [create_customer]\nlevel: 2\nfamily: desk\nuser: {answers: [Yes.]}\n"
    suite = load(top + TASKS.replace("split: test", "tools: [delete_customer]\n    level: 3\n    user: model"))
    offered = [[tool["function"]["name"] for tool in suite.start(id).tools] for id in "12"]
    assert offered == [["create_customer", "request_approval", "final_report"], ["delete_customer"]]
    assert [(task.level, task.family) for task in suite.tasks] == [(2, "desk"), (3, "desk")]
    assert [task.id for task in load("split: dev\n" + TASKS.replace("split: test", ""), split="dev").tasks] == ["2"]


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("services:", "tool: []\nservices:", "`tool`. Did you mean 'tools'"),
        ("services:", "goal: []\nservices:", "It is a key under `tasks`"),
        ("split: test", "max_turns: 3", "It is a key at the top"),
        ("split: test", "reason: x", "It is a key under `tasks.goal`"),
        ("call: create_customer", "tool: create_customer", "Known: arguments, call, name, propose, reply, say"),
    ],
)
def test_a_key_in_the_wrong_place_is_told_where_it_belongs(load, old, new, hint):
    with pytest.raises(CallgymError, match=hint):
        load(TASKS.replace(old, new))


def test_a_suggested_key_is_allowed_where_it_is_suggested(load):
    task = {"id": 1, "instruction": "Hi", "reference": [{"say": "Hi"}], "goal": [{"refused": True}], "user": {}}
    document = {"services": "tests.shop:shop", "tasks": [task]}
    keys = [
        "tool",
        "tools",
        "reason",
        "reasons",
        "answer",
        "answers",
        "call",
        "called",
        "record",
        "world",
        "where",
        "name",
        "say",
        "said",
        "level",
        "value",
    ]
    suggested = 0
    for place, key in product([document, task, task["reference"][0], task["goal"][0], task["user"]], keys):

        def error(key, place=place):
            before = dict(place)
            place[key] = {"of the wrong": "type"}
            try:
                shaped(document, _File, "file")
                return ""
            except CallgymError as caught:
                return str(caught)
            finally:
                place.clear()
                place.update(before)

        if other := re.search("Did you mean '(.*)'", error(key)):
            suggested += 1
            assert f"unknown field `{other[1]}`" not in error(other[1])
    assert suggested > 10


ADA = {"id": 1, "name": "Ada Okafor", "email": "ada@example.com"}
REX = {"id": 7, "name": "Rex", "species": "dog", "owner_id": 1}


@pytest.fixture(scope="module")
def spec():
    return read_document(ROOT / "examples" / "openapi" / "clinic.yaml")


@pytest.fixture
def clinic(spec, tmp_path):
    """The spec beside the task file, as JSON, which is quicker to read."""
    (path := tmp_path / "clinic.json").write_text(json.dumps(spec))
    return path


def at_clinic(records, services="clinic.json", **task):
    task = {"id": "a", "instruction": "Hi", "goal": [{"called": "list_owners"}]} | task
    return json.dumps({"services": services, "records": records, "tasks": [task]})


@pytest.mark.parametrize("others", [[], ["tests.shop:shop"]])
def test_records_for_a_spec_give_the_world_that_they_give_in_python(load, clinic, others):
    records = {"owners": [ADA]}
    shop = {"customers": [{"id": "cus_1"}]} if others else {}
    held = load(at_clinic(records | shop, [*others, "clinic.json"])).world.records()
    assert len(held["clinic.owners"]) == 1 and held.get("shop.customers") == shop.get("customers")
    assert held.items() >= callgym.from_openapi(clinic, records=records).world.records().items()


REJECTED = [{"owners": [ADA | {"emial": "x"}]}, {"owners": [ADA], "pets": [REX | {"owner_id": 999}]}]


@pytest.mark.parametrize("records", REJECTED)
@pytest.mark.parametrize("are_the_tasks", [False, True])
def test_records_that_a_spec_rejects_are_added_as_written_with_one_warning(load, clinic, records, are_the_tasks):
    with pytest.raises(CallgymError) as in_python:
        callgym.from_openapi(clinic, records=records)
    document = json.loads(at_clinic(None if are_the_tasks else records))
    document["tasks"] = [
        document["tasks"][0] | {"id": id, "records": records if are_the_tasks else None} for id in "ab"
    ]
    with pytest.warns(UserWarning, match=re.escape(str(in_python.value))) as caught:
        suite = load(json.dumps(document))
    expected = callgym.from_openapi(clinic).world.starting_with(records)
    assert len(caught) == 1 and all(list(suite.start("b").world[name]) == list(expected[name]) for name in records)


@pytest.mark.parametrize(("records", "task"), [({"owner": [ADA]}, {}), (REJECTED[0], {"parameters": {"n": [1]}})])
def test_an_unknown_resource_is_an_error_and_beside_a_family_so_is_a_rejected_record(load, clinic, records, task):
    with pytest.raises(CallgymError) as in_python:
        callgym.from_openapi(clinic, records=records)
    with pytest.raises(CallgymError, match=re.escape(f"tasks.yaml: {in_python.value}")):
        load(at_clinic(records, **task))


def test_a_tasks_own_records_for_a_spec_take_the_same_form(load, clinic):
    def with_pet(pet):
        document = json.loads(at_clinic({"owners": [ADA], "pets": []}))
        document["tasks"][0]["records"] = {"pets": [pet]}
        return load(json.dumps(document))

    expected = callgym.from_openapi(clinic, records={"owners": [ADA], "pets": [REX]}).world["pets"]
    assert list(with_pet(REX).start("a").world["pets"]) == list(expected) and "updated_at" in expected["7"]


@pytest.mark.slow
@pytest.mark.parametrize("by", ["get_owner", "replace_owner", "link"])
def test_a_file_that_relies_on_invented_records_keeps_them_with_a_warning(load, clinic, by):
    invented = list(callgym.from_openapi(clinic).world["owners"])
    records, arguments = {"owners": [ADA]}, {"owner_id": invented[0]["id"]}
    if by == "link":
        records["pets"], reference = [REX | arguments], []
    else:
        arguments |= {"name": "Bo", "email": "bo@example.com"} if by == "replace_owner" else {}
        reference = [{"call": by, "arguments": arguments}]
    with pytest.warns(UserWarning, match="beside those that were invented"):
        suite = load(at_clinic(records, reference=reference, goal=[{"like_reference": True}]))
    assert len(suite.world["owners"]) == len(invented) + 1 and all(call.ok for call in suite.solution("a").calls)


@pytest.mark.slow
def test_a_task_has_the_same_world_whichever_split_is_loaded(clinic):
    invented = list(callgym.from_openapi(clinic).world["owners"])
    document = json.loads(at_clinic({"owners": [ADA]}, split="train"))
    reference = [{"call": "get_owner", "arguments": {"owner_id": invented[0]["id"]}}]
    document["tasks"].append(document["tasks"][0] | {"id": "b", "split": "test", "reference": reference})
    (path := clinic.with_name("tasks.json")).write_text(json.dumps(document))
    with pytest.warns(UserWarning, match="relies on an invented record"):
        assert len(callgym.load(path, split="train").world["owners"]) == len(invented) + 1
