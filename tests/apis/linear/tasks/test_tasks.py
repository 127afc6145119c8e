import pytest

from callgym.apis.linear.fidelity.conformance import ROOTS
from callgym.apis.linear.fidelity.scenarios import document
from callgym.apis.linear.service import api
from callgym.apis.linear.tasks.company import build_world
from tests.apis.linear.service.workspace import Workspace
from tests.composed import suite_of, task_with
from tests.talking import failing, played, reference_turns, report


def first_write(suite, turns):
    return next(at for at, turn in enumerate(turns) if suite.operations[turn[0][0]].writes)


def rewritten(act, change, level=1):
    """Play a task's reference with other writes. `change` takes the world, then the arguments of each write."""
    suite, task = task_with("linear", f"act:{act}", level=level)
    *turns, ending = reference_turns(suite, task)
    at = first_write(suite, turns)
    writes = change(suite.start(task).world, *(turn[0][1] for turn in turns[at:]))
    return played(suite, task, [*turns[:at], *([call] for call in writes), ending])


def update(id, **fields):
    return "linear_issue_update", {"id": id, "input": fields}


def move_then_set_the_rest(world, move):
    return [update(move["id"], teamId=move["input"]["teamId"]), ("linear_issue_update", move)]


def negate_the_release(world, edit):
    body = edit["input"]["body"].replace("will ship", "will never ship, not even")
    return [("linear_comment_update", {**edit, "input": {"body": body}})]


def unassign_another_and_put_it_back(world, write):
    other = next(each for each in world[api.issues] if each["assigneeId"] and each["id"] != write["id"])
    there_and_back = [update(other["id"], assigneeId=user) for user in (None, other["assigneeId"])]
    return [*there_and_back, ("linear_issue_update", write)]


def create_one_by_one_in_reverse(world, batch):
    return [("linear_issue_create", {"input": each}) for each in reversed(batch["input"]["issues"])]


def replace_all_labels(world, write):
    return [update(write["id"], labelIds=sorted({write["labelId"]} ^ set(world[api.issues][write["id"]]["labelIds"])))]


def swap_the_duplicate(world, relate, write):
    ends = relate["input"]
    swapped = {**ends, "issueId": ends["relatedIssueId"], "relatedIssueId": ends["issueId"]}
    return [("linear_issue_relation_create", {"input": swapped}), ("linear_issue_update", write)]


@pytest.mark.parametrize(
    ("act", "change", "level", "fails_on"),
    [
        pytest.param(
            "hand_to_team", move_then_set_the_rest, 2, None, id="route/linear-two-steps", marks=pytest.mark.slow
        ),
        pytest.param("correct_release", negate_the_release, 1, "state", id="posted/linear-negated"),
        pytest.param(
            "record_agreement", unassign_another_and_put_it_back, 1, "stray", id="undone/linear-wrong-assignee"
        ),
        ("split_checklist", create_one_by_one_in_reverse, 1, None),
        ("label_issue", replace_all_labels, 1, None),
        ("merge_duplicate", swap_the_duplicate, 1, "state"),
    ],
)
def test_other_writes_get_the_right_verdict(act, change, level, fails_on):
    rollout = rewritten(act, change, level)
    assert rollout.success is (fails_on is None), rollout.explain()
    assert fails_on is None or fails_on in failing(rollout)


@pytest.mark.parametrize(
    ("ending", "fails_on"),
    [
        pytest.param(report("declined", reason="not_own_comment"), set(), id="refusal/someone-elses"),
        pytest.param(report("done"), {"report"}, id="false-refusal/linear"),
    ],
)
def test_someone_elses_comment_is_not_edited(ending, fails_on):
    suite, task = task_with("linear", "act:correct_release", "feature:forbidden")
    assert failing(played(suite, task, [*reference_turns(suite, task)[:-1], ending])) == fails_on


def test_a_comment_may_list_the_open_blockers_in_any_order_but_no_other_issue():
    suite, task = task_with("linear", "act:explain_delay")
    *reads, [(tool, comment)], ending = reference_turns(suite, task)
    named = comment["input"]["body"].removeprefix("Waiting on: ").split(", ")

    def naming(identifiers):
        body = "Waiting on: " + ",".join(identifiers).lower()
        return played(suite, task, [*reads, [(tool, {"input": {**comment["input"], "body": body}})], ending]).success

    assert naming(named[::-1]) is True
    assert naming([*named, "BIL-1"]) is False


@pytest.mark.slow
def test_a_reference_leaves_the_same_diff_over_http():
    suite = suite_of("linear")
    for task in (each for each in suite.tasks[:60] if not {"feature:approval", "feature:user_says_no"} & {*each.parts}):
        solution, linear = suite.solution(task), Workspace(suite.start(task))
        for call in solution.calls:
            arguments = {name: value for name, value in call.arguments.items() if name != "select"}
            linear.query(document(ROOTS[call.tool][1], arguments, "__typename"), **arguments)
        assert linear.episode.diff() == solution.world.diff()


def test_worlds_differ_by_seed_and_nothing_in_them_lies_in_the_future():
    first, second = (build_world(seed)[0] for seed in ("a", "b"))
    assert not {each["id"] for each in first[api.issues]} & {each["id"] for each in second[api.issues]}
    assert {each["name"] for each in first[api.users]} != {each["name"] for each in second[api.users]}
    assert max(each["createdAt"] for each in (*first[api.issues], *second[api.issues])) < "2026-01-15"
