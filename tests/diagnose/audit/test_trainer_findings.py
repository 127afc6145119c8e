import math
import random
import statistics

import msgspec
import pytest

from callgym import audit
from tests.diagnose.audit.planted import codes, finding, rollout, trained

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def broken(rollouts):
    return finding(audit(rollouts), "broken_advantages")


def groups_of(rollouts):
    return [rollouts[start : start + 4] for start in range(0, len(rollouts), 4)]


def ids(groups):
    return {each.id for group in groups for each in group}


def test_a_healthy_run_draws_no_finding():
    assert audit(trained()).findings == []


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda given: [math.nan] * 4, "NaN"),
        (lambda given: [0.0] * 4, "every advantage is 0"),
        (lambda given: [0.3] * 4, "the same advantage"),
        (lambda given: [1e4 * each for each in given], "100 times"),
        (lambda given: [-each for each in given], "sign is flipped"),
        (lambda given: given[1:] + given[:1], "shuffled"),
        (lambda given: [each + 0.6 for each in given], "other groups"),
    ],
)
def test_a_fault_in_three_groups_is_named_and_cites_just_those(spoil, words):
    rollouts = trained()
    spoiled = groups_of(rollouts)[:3]
    for group in spoiled:
        for each, advantage in zip(group, spoil([each.advantage for each in group]), strict=True):
            each.advantage = advantage
    result = audit(rollouts)
    assert codes(result) == ["broken_advantages"]
    assert words in result.findings[0].summary
    assert set(result.findings[0].rollouts) == ids(spoiled)


@pytest.mark.parametrize(("given", "words"), [([0.47] * 4, "same large"), ([1.5, -0.5, -0.5, -0.5], "differ")])
def test_equal_rewards_must_get_no_advantage(given, words):
    rollouts = trained(wins=(1, 2, 3, 4))
    for group in (tied := groups_of(rollouts)[3::8]):
        for each, advantage in zip(group, given, strict=True):
            each.advantage = advantage
    found = broken(rollouts)
    assert words in found.summary
    assert set(found.rollouts) == ids(tied)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "words"), [(64, "whole batch"), (4, "other groups")])
def test_a_baseline_from_the_wrong_rollouts_everywhere_is_told_apart(size, words):
    rollouts = trained()
    for batch in groups_of(random.Random(0).sample(rollouts, 64)) if size == 4 else [rollouts]:
        for each in batch:
            each.advantage = each.reward - statistics.mean(other.reward for other in batch)
    assert words in broken(rollouts).evidence


def test_weights_that_the_log_leaves_out_are_no_fault_but_do_not_hide_one():
    draw, rollouts = random.Random(0), trained()
    for group in groups_of(rollouts):
        for each in group:
            each.components = {"right": each.reward, "style": 5 * draw.random()}
            each.reward = sum(each.components.values())
        weighted = [each.components["right"] + 0.01 * each.components["style"] for each in group]
        for each, reward in zip(group, weighted, strict=True):
            each.advantage = reward - statistics.mean(weighted)
    assert broken(rollouts) is None
    for each in rollouts[:12]:
        each.advantage *= -1
    assert set(broken(rollouts).rollouts) == ids([rollouts[:12]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("advantage", "steps", "expected"),
    [
        (lambda reward: reward, False, "high"),
        (lambda reward: 0.0, True, "high"),
        (lambda reward: None, True, "medium"),
        (lambda reward: None, False, None),
        (lambda reward: reward - 0.4, True, None),
    ],
    ids=["raw reward", "zero", "training", "evaluation", "critic"],
)
def test_groups_of_one_lack_a_baseline_only_in_training_without_a_critic(advantage, steps, expected):
    rollouts = [
        rollout(task, won, reward=float(won), advantage=advantage(float(won)), step=task // 8 if steps else None)
        for task, won in enumerate([True, False] * 12)
    ]
    result = audit(rollouts)
    assert getattr(finding(result, "no_baseline"), "severity", None) == expected
    assert ("too_little_data" in codes(result)) == (expected is None)


def test_checkpoints_evaluated_once_on_each_task_need_no_baseline():
    rollouts = [rollout(task, task % 2 == 0, reward=task % 2, step=step) for step in (0, 50) for task in range(8)]
    assert "no_baseline" not in codes(audit(rollouts))


def test_advantages_that_are_the_rewards_have_no_baseline():
    rollouts = trained()
    for each in rollouts:
        each.advantage = each.reward
    assert codes(audit(rollouts)) == ["no_baseline"]


@pytest.mark.parametrize("with_advantages", [True, False])
def test_groups_that_hold_two_tasks_are_counted_once_and_cited(with_advantages):
    rollouts = trained()
    for number, each in enumerate(rollouts):
        each.group, each.advantage = f"g{number // 4}", each.advantage if with_advantages else None
    rollouts[0].task_id, rollouts[4].task_id = rollouts[4].task_id, rollouts[0].task_id
    result = audit(rollouts)
    assert codes(result) == ["mixed_tasks"]
    assert set(result.findings[0].rollouts) == ids([rollouts[:8]])
    assert result.read.groups == result.groups.total == 16


@pytest.mark.slow
@pytest.mark.parametrize("with_advantages", [True, False])
@pytest.mark.parametrize(
    ("label", "step"),
    [
        (lambda group: 0, lambda group: None),
        (lambda group: group % 4, lambda group: group // 4),
        (lambda group: group % 4, lambda group: None),
        (lambda group: group // 4, lambda group: group // 4),
    ],
    ids=["within a task", "within a step", "within an unlogged step", "the batch's number"],
)
def test_a_group_number_that_is_used_again_mixes_nothing(label, step, with_advantages):
    rollouts = trained()
    for number, each in enumerate(rollouts):
        each.group, each.step = str(label(number // 4)), step(number // 4)
        each.advantage = each.advantage if with_advantages else None
    result = audit(rollouts)
    assert (codes(result), result.read.groups) == ([], 16)


def with_noise(rollouts, most):
    draw = random.Random(0)
    for each in rollouts:
        each.advantage -= most * draw.random()
    return rollouts


@pytest.mark.parametrize(("noise", "count"), [(0, 1), (0.05, 2)])
def test_a_shuffle_shows_in_one_group_of_an_exact_log_and_in_two_under_a_kl_term(noise, count):
    rollouts = with_noise(trained(wins=(1, 2)), noise)
    for group in (spoiled := groups_of(rollouts)[1 : 2 * count : 2]):
        group[1].advantage, group[2].advantage = group[2].advantage, group[1].advantage
    assert set(broken(rollouts).rollouts) == ids(spoiled)


def test_groups_that_neither_cancel_nor_follow_their_rewards_show_under_a_kl_term():
    rollouts = with_noise(trained(), 0.04)
    assert broken(rollouts) is None
    for group in (spoiled := groups_of(rollouts)[1:5:3]):
        for each, advantage in zip(group, (0.9, -0.1, 0.4, -0.5), strict=True):
            each.advantage = advantage
    assert set(broken(rollouts).rollouts) == ids(spoiled)


def test_a_summary_of_several_faults_does_not_say_one_of_them_all():
    rollouts = trained()
    for number, each in enumerate(rollouts[:20]):
        each.advantage = math.nan if number < 12 else -each.advantage
    assert "Most often, the advantage is NaN" in broken(rollouts).summary


def test_a_bare_reward_counts_in_a_group_that_all_passed():
    rollouts = trained(wins=(1, 4, 2, 3))
    for each in rollouts[:8]:
        each.advantage = each.reward
    assert set(finding(audit(rollouts), "no_baseline").rollouts) == ids([rollouts[:8]])


def test_a_group_may_be_mixed_with_the_only_other_task_of_its_step():
    rollouts = trained()
    for number, each in enumerate(rollouts):
        each.group, each.step, each.advantage = f"g{number // 4}", number // 8, None
    rollouts[3].task_id = rollouts[4].task_id
    assert set(finding(audit(rollouts), "mixed_tasks").rollouts) == ids([rollouts[:4]])


@pytest.mark.parametrize("fields", [{"scored_by": {"advantage": "grpo"}}, {"step": 2**63}])
def test_odd_fields_do_not_stop_the_audit(fields):
    rollouts = [msgspec.structs.replace(each, **fields) for each in trained()]
    assert audit(rollouts).findings == []
