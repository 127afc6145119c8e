import random

import pytest

from callgym import audit
from tests.diagnose.audit.planted import codes, finding, rollout

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FALLING = (0.79, 0.79, 0.6, 0.3, 0.06)


def run(chances, task=lambda step, number: number, tasks=8):
    draw = random.Random(0)
    return [
        rollout(task(step, number), won, reward=float(won), step=step, id=f"{step}.{number}.{member}")
        for step, chance in enumerate(chances)
        for number in range(tasks)
        for member in range(4)
        for won in [draw.random() < chance]
    ]


def test_a_fall_in_success_comes_first_and_cites_the_late_failures():
    rollouts = run(FALLING)
    for each in rollouts:
        each.advantage = float("nan")
    result = audit(rollouts)
    assert codes(result)[:2] == ["regression", "broken_advantages"]
    assert result.findings[0].rollouts == tuple(each.id for each in rollouts if each.step == 4 and not each.success)
    assert "success fell" in str(result).splitlines()[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chances", "task", "falls"),
    [
        (FALLING, lambda step, number: f"t{step * 8 + number}", True),
        ((0.1, 0.5, 0.8, 0.8, 0.3), lambda step, number: number, True),
        ((0.5,) * 5, lambda step, number: number, False),
        (FALLING, lambda step, number: number + 8 * (step > 1), False),
        (FALLING, lambda step, number: f"{'hard' if step > 2 else 'easy'}-{step * 8 + number}", False),
    ],
    ids=["new tasks", "after a peak", "level", "another pool", "another kind"],
)
def test_a_regression_is_a_fall_on_tasks_that_can_be_compared(chances, task, falls):
    rollouts = run(chances, task)
    if not falls and chances == FALLING:
        # Each pool keeps its own rate, so only the change of tasks makes success fall.
        second = {each.task_id for each in rollouts if each.step == 4} | {each.task_id for each in rollouts[96:]}
        for number, each in enumerate(rollouts):
            each.success = (number % 8 == 0) == (each.task_id in second)
            each.reward = float(each.success)
    assert ("regression" in codes(audit(rollouts))) == falls


def test_with_no_verdicts_the_mean_reward_can_regress():
    rollouts = run(FALLING)
    for each in rollouts:
        each.success, each.reward = None, 0.1 + 0.7 * each.success
    assert finding(audit(rollouts), "regression").summary.startswith("The mean reward fell")


def test_two_steps_give_a_trend_and_pass_hat_k_is_of_the_later():
    rollouts = [
        rollout(task, step == 1 and (task or member) > 0, step=step, reward=step + member / 10, components={"c": step})
        for step in (0, 1)
        for task in (0, 1)
        for member in (0, 1)
    ]
    result = audit(rollouts)
    first, last = result.training.steps
    assert (first.step, first.last_step, first.success_rate, last.success_rate) == (0, 0, 0, 0.75)
    assert (first.reward, last.reward, last.components) == (pytest.approx(0.05), pytest.approx(1.05), {"c": 1})
    assert (first.dead_share, last.dead_share) == (1, 0.5)
    assert last.length == len("Bye.") + sum(len(call.arguments) for call in rollouts[0].calls)
    assert (result.pass_hat_k, result.pass_hat_k_steps) == ([0.75, 0.5], (1, 1))


def test_pass_hat_k_does_not_rise_where_the_failed_tasks_have_fewer_trials():
    rollouts = [rollout(task, task < 10) for task in range(20) for _ in range(8 if task < 10 else 1)]
    assert audit(rollouts).pass_hat_k == [0.5] * 4


@pytest.mark.parametrize(
    ("steps", "shape", "saturates"),
    [
        (range(9), lambda step: step / 8, False),
        ((0, 40, 80, 90, 91, 92, 93, 94, 95), lambda step: step / 95, False),
        (range(9), lambda step: min(step / 3, 1), True),
    ],
)
def test_a_straight_line_does_not_saturate(steps, shape, saturates):
    rollouts = [rollout(0, False, step=step, reward=shape(step)) for step in steps for _ in range(8)]
    assert audit(rollouts).training.shaping_saturating is saturates


def visits(wins, tasks, steps, size):
    return [
        rollout(task, member < wins(task, step), step=step, id=f"{task}.{step}.{member}")
        for step in range(steps)
        for task in tasks(step)
        for member in range(size)
    ]


def test_a_fall_shows_in_a_run_whose_last_fifth_is_two_groups():
    rollouts = visits(
        lambda task, step: 3 if step < 6 else task % 2 * (step == 6) + (task == 4),
        lambda step: (2 * step % 5, (2 * step + 1) % 5),
        8,
        4,
    )
    assert finding(audit(rollouts), "regression").summary.endswith("at steps 6-7.")


@pytest.mark.slow
@pytest.mark.parametrize("others_rise", [False, True])
def test_a_fall_on_some_tasks_is_a_regression_unless_as_many_rise(others_rise):
    def wins(task, step):
        return 7 * (step < 3) if task < 2 else 7 * (step >= 3) if task < 4 and others_rise else 6 + (step >= 3)

    rollouts = visits(wins, lambda step: range(10), 5, 8)
    found = finding(audit(rollouts), "regression")
    if others_rise:
        assert found is None
    else:
        assert "on 2 of 10 tasks, from 88% at steps 0-2 to 0% at steps 3-4" in found.summary
        assert set(found.rollouts) == {each.id for each in rollouts if each.task_id in "01" and each.step >= 3}


@pytest.mark.parametrize(
    ("level_at", "falls"), [(lambda step, number: 1 + number % 5, True), (lambda step, _: 1 + step, False)]
)
def test_a_fall_on_composed_tasks_counts_unless_their_level_rose(level_at, falls):
    rollouts = run(FALLING, lambda step, number: f"train-0-{step * 8 + number}")
    for at, each in enumerate(rollouts):
        each.level, each.parts = level_at(each.step, at // 4), ["feature:branch"]
        # With a family of its own for each task, or with one for all, it is the level that decides.
        each.family = each.task_id if falls else "cancel"
    assert ("regression" in codes(audit(rollouts))) == falls
