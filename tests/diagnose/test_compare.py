import numpy as np
import pytest
from msgspec.structs import replace

from callgym import CallgymError, Rollout, compare
from callgym.rollout import Call, ReferenceCall

REFERENCE = [ReferenceCall("cancel", {"id": "A"}, writes=True)]
RIGHT = Call(0, "cancel", '{"id": "A"}', "ok", True, writes=True)
WRONG_VALUE = replace(RIGHT, arguments='{"id": "B"}')
WRONG_TOOL = replace(RIGHT, tool="delete")
LOOK = replace(RIGHT, tool="get", writes=False)


def rollout(task, success=True, calls=(RIGHT,), **fields):
    return Rollout(task_id=str(task), success=success, messages=[], calls=list(calls), reference=REFERENCE, **fields)


def run(tasks=30, **fields):
    return [rollout(task, **fields) for task in range(tasks)]


def reasons(result):
    return [(failure.code, failure.metric) for failure in result.failures]


def sampled(random, rates, group):
    """The three metrics vary independently, which is the worst case for a gate that tests them all."""
    rollouts = []
    for task, rate in enumerate(rates):
        for success, tool, value in random.random((group, 3)) < rate:
            rollouts.append(rollout(task, bool(success), [RIGHT if value else WRONG_VALUE] + [WRONG_TOOL] * (not tool)))
    return rollouts


def alarm_rate(trials, tasks, group, drop=0.0, **options):
    random, alarms = np.random.default_rng(0), 0
    for _ in range(trials):
        rates = random.beta(2, 2, tasks)
        alarms += not compare(sampled(random, rates, group), sampled(random, rates - drop, group), **options).passed
    print(f"{tasks} tasks, groups of {group}, a drop of {drop}: the gate failed in {alarms} of {trials} trials")
    return alarms / trials


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"calls": [LOOK, RIGHT]}, []),
        ({"success": False}, [("drop", "success")]),
        ({"calls": [RIGHT, WRONG_TOOL]}, [("drop", "tool_selection")]),
        ({"calls": []}, [("drop", "tool_selection")]),
        ({"calls": [WRONG_VALUE]}, [("drop", "argument_correctness")]),
    ],
)
def test_each_kind_of_drop_is_told_apart(change, expected):
    assert reasons(compare(run(), run(**change))) == expected


def test_a_gain_passes():
    assert compare(run(success=False), run()).passed


def test_pairing_finds_a_drop_that_differences_between_tasks_would_hide():
    before = [rollout(task, trial < 8 * (task % 2) + 2) for task in range(40) for trial in range(10)]
    after = [rollout(task, trial < 8 * (task % 2) + 1) for task in range(40) for trial in range(10)]
    result = compare(before, after[::-1])
    assert reasons(result) == [("drop", "success")]
    assert result.metrics["success"].change == pytest.approx(-0.1)


def test_many_rollouts_of_one_task_are_not_many_tasks():
    result = compare(run(20) + [rollout(0)] * 500, run(20)[1:] + [rollout(0, False)] * 500)
    assert result.passed
    assert result.metrics["success"].change == pytest.approx(-0.05)


def test_a_few_equal_tasks_cannot_rule_a_drop_out_and_many_can():
    few = compare(run(5), run(5), max_drop=0.05)
    assert {code for code, _ in reasons(few)} == {"drop_not_ruled_out"}
    assert "too little data" in few.notes[0]
    assert compare(run(200), run(200), max_drop=0.05).passed


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (run(29, suite_version=1), "baseline only (1): `29`"),
        (run(31, suite_version=1), "candidate only (1): `30`"),
        (run(30, suite_version=2), "differ in suite version or data (30)"),
    ],
)
def test_mismatched_tasks_fail(candidate, message):
    [failure] = compare(run(suite_version=1), candidate).failures
    assert failure.code == "mismatched_tasks"
    assert message in failure.message


def test_an_id_that_stands_for_two_tasks_is_not_paired():
    old, new = run(suite_version=1, success=True), run(suite_version=2, success=False)
    for baseline in (old, old + new):
        result = compare(baseline, new)
        assert reasons(result) == [("mismatched_tasks", None)]
        assert "one task in `version 1` and another in `version 2`" in result.failures[0].message
        assert (result.metrics["success"], result.worst_tasks) == (None, [])


def test_unscored_rollouts_are_no_zeros_and_too_many_fail():
    candidate = run() + run(3, success=None)
    result = compare(run(), candidate)
    assert reasons(result) == [("unscored", None)]
    assert result.metrics["success"].candidate == 1
    assert compare(run(), candidate, max_unscored=0.1).passed
    assert not compare(run(), run(success=None), max_unscored=1).passed


def test_what_cannot_be_computed_is_named():
    bare = [replace(made, reference=None) for made in run()]
    result = compare(bare, bare)
    assert result.metrics["tool_selection"] is None
    assert "`references=`" in str(result)


def test_a_change_of_simulated_user_is_noted():
    assert "simulated users" in compare(run(user="a"), run(user="b")).notes[0]


def test_a_percentage_is_not_taken_for_a_share():
    with pytest.raises(CallgymError, match="share from 0 to 1"):
        compare(run(), run(), max_drop=5)


def test_text_from_a_log_cannot_leave_its_cell():
    task = "a|b`\n# <img src=x>\x1b[2J"
    assert "| `a\\|b  # <img src=x> [2J` | 1.00" in str(compare([rollout(task)], [rollout(task, False)]))


@pytest.mark.slow
@pytest.mark.parametrize(("tasks", "group"), [(5, 4), (20, 1), (20, 4), (100, 1)])
def test_with_no_effect_false_alarms_stay_near_5_percent_or_under(tasks, group):
    assert alarm_rate(600, tasks, group) <= 0.06


@pytest.mark.slow
def test_a_planted_drop_of_15_points_is_found():
    assert alarm_rate(50, tasks=50, group=4, drop=0.15) >= 0.9
