from dataclasses import replace

import numpy as np
import pytest

import callgym
from callgym.lab.episode_tree import Node
from callgym.lab.learner import Arm, Budget, Policy, act, imitate, sample, train
from callgym.lab.parsing import Request, ToolResult
from callgym.lab.task_set import DEFAULT_ENV, EnvConfig, load_task_set
from callgym.lab.view import FEATURES, Choice
from callgym.rewards import load_reward
from callgym.sim.task import Do
from tests.lab import tickets

BUDGET = Budget(steps=10, imitation_steps=2)


@pytest.fixture
def task_set():
    return load_task_set(tickets.NAME, ())


def success(policy, task_set, demos=None):
    attempts = sample(policy, task_set, demos or task_set.test, DEFAULT_ENV, BUDGET, 0, 8)
    return np.mean([each.end.rollout.success for each in attempts])


def trained(task_set, reward, **arm):
    policy = imitate(task_set, BUDGET, 0)
    list(train(policy, task_set, Arm("arm", load_reward(reward), **arm), BUDGET, 2.0, 0))
    return policy


def test_the_reward_decides_what_is_learned(task_set):
    before = success(imitate(task_set, BUDGET, 0), task_set)
    assert success(trained(task_set, "outcome"), task_set) > before + 0.3
    assert success(trained(task_set, {"components": {"outcome": -1.0}}), task_set) < before / 2


def test_a_rewards_units_do_not_matter(task_set):
    tenfold = trained(task_set, {"components": {"outcome": 10.0}})
    assert tenfold.weights == pytest.approx(trained(task_set, "outcome").weights, abs=1e-5)


def test_an_update_follows_the_gradient_of_the_log_chance():
    choice = Choice("tool", "abc", np.array([[1, 0], [2, 0], [3, 0]], np.uint16))
    policy = Policy()
    policy.update([([(choice, 0)], 1.0), ([(choice, 2)], -0.5)], rate=1.0)
    gradient = np.array([1, 0, -0.5]) - 0.5 / 3
    assert policy.weights[1:4] == pytest.approx(gradient / np.linalg.norm(gradient))
    assert np.count_nonzero(policy.weights) == 3


@pytest.mark.parametrize("reward", ["irc-naive", "gated", {"extends": "support", "advantage": {"estimator": "gigpo"}}])
def test_each_turn_is_pushed_by_the_advantage_that_score_gives(task_set, reward):
    pushed = []
    policy = imitate(task_set, BUDGET, 0)
    policy.update = lambda pushes, _: pushed.extend(advantage for _, advantage in pushes)
    (batch,) = train(policy, task_set, Arm("arm", load_reward(reward)), replace(BUDGET, steps=1), 1.0, 0)
    replayed = []
    for attempt in batch:
        task = next(each.task for each in task_set.train if each.task.id == attempt.end.rollout.task_id)
        episode = task_set.suite.start(task, seed=attempt.end.rollout.seed, max_turns=task_set.max_turns)
        for call in attempt.end.rollout.calls:
            episode.repeat(call)
        replayed.append(episode.finish(None if episode.done else "That is all."))
    assert any(pushed)
    assert pushed == pytest.approx([turn.advantage for each in callgym.score(replayed, reward) for turn in each.turns])


def test_breadth_confines_credit_to_the_turns_up_to_the_write(task_set):
    pushed = []
    policy = imitate(task_set, BUDGET, 0)
    policy.update = lambda pushes, _: pushed.extend(advantage for _, advantage in pushes)
    (batch,) = train(policy, task_set, Arm("arm", load_reward("outcome"), breadth=1), replace(BUDGET, steps=1), 1.0, 0)
    turns = iter(pushed)
    credits = [(each.end.analysis(), [next(turns) for _ in each.turns]) for each in batch]
    wins = [(analysis, given) for analysis, given in credits if analysis.rollout.success and any(given)]
    assert wins
    assert all(np.flatnonzero(given).tolist() == np.flatnonzero(each.progress).tolist() for each, given in wins)


def test_it_acts_alike_whatever_the_goal_and_the_reference():
    task = tickets.task(1)
    other = replace(task, reference=[Do("add_note", {"ticket_id": "t_13"})])
    policy = Policy(np.random.default_rng(0).normal(0, 0.1, FEATURES))
    for seed in range(10):
        ends = [act(policy, Node(tickets.suite.start(each, max_turns=6)), seed).end for each in (task, other)]
        assert ends[0].view.past == ends[1].view.past


def test_an_id_is_on_offer_only_after_a_read_has_shown_it():
    def offered(node):
        return {seen.value for each in node.view.sources for field in each.fields for seen in each.values(field)}

    start = Node(tickets.suite.start("task-0"))
    assert "t_13" not in offered(start)
    assert "t_13" not in offered(start.after("close_ticket", {"ticket_id": "Flag"}))
    assert "t_13" in offered(start.after("find_ticket", {"email": "u0@example.com"}))


@pytest.mark.parametrize(
    ("words", "named"),
    [("my T36*** booking", {"T36009784", "T36XYZ"}), ("ending in 9784", {"T36009784"}), ("ends with XYZ", {"T36XYZ"})],
)
def test_a_value_stands_out_if_the_request_names_one_of_its_ends(words, named):
    result = ToolResult(Request(words), "list", '["AT36B9784C", "T36009784", "T36XYZ", "QQ1234"]')
    assert {seen.value for seen in result.values(("string", "list")) if "one end is named" in seen.traits} == named


def test_the_three_sets_of_tasks_are_apart(task_set):
    ids = [each.task.id for each in (*task_set.train, *task_set.validation, *task_set.test)]
    assert len(ids) == len(set(ids)) == 24


@pytest.mark.parametrize(("stateless", "notes"), [(False, 2), (True, 0)])
def test_a_mock_forgets_writes_and_so_passes_one_made_twice(task_set, stateless, notes):
    node = task_set.root(tickets.task(0), EnvConfig(stateless=stateless), 0)
    node = node.after("find_ticket", {"email": "u0@example.com"})
    assert not node.rollout.success
    for _ in range(2):
        node = node.after("add_note", {"ticket_id": "t_13"})
    assert (len(node.rollout.diff), node.rollout.success) == (notes, stateless)
    assert not node.after("close_ticket", {"ticket_id": "t_13"}).rollout.success


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["airline", "stripe"])
def test_held_out_success_rises_on_a_built_in_suite(suite):
    task_set, budget, gains = load_task_set(suite, ()), Budget(), []
    asked = {demo.task.instruction for demo in (*task_set.train, *task_set.validation)}
    assert asked.isdisjoint(demo.task.instruction for demo in task_set.test)
    # One seed's gain can be nil, so the claim is about the mean.
    for seed in range(4):
        policy = imitate(task_set, budget, seed)
        before = success(policy, task_set)
        list(train(policy, task_set, Arm("outcome", load_reward("outcome")), budget, 2.0, seed))
        gains.append(success(policy, task_set) - before)
    assert np.mean(gains) > 0.05
