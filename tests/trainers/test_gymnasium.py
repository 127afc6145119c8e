import math

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import callgym
from callgym.trainers.gymnasium import SuiteEnv
from tests.shop import shop_suite
from tests.trainers.turns import (
    BROKEN,
    ENDINGS,
    FIND,
    QUESTION,
    RIGHT,
    assert_endings,
    buggy_suite,
    call,
    expected_rewards,
)

SHOP = "tests.shop:shop_suite"


def started(**options):
    env = SuiteEnv(shop_suite(), **options)
    env.reset(seed=0, options={"task": "cancel"})
    return env


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"max_turns": 3, "faults": "hostile", "reward": "gated"}])
def test_it_passes_gymnasiums_checker_with_no_warning(options):
    check_env(gymnasium.make("callgym/Suite-v0", suite=SHOP, **options).unwrapped)


def test_the_last_step_pays_what_score_gives_the_rollout():
    env = started(reward="gated")
    *before, (seen, reward, terminated, truncated, info) = map(env.step, [BROKEN, *RIGHT])
    assert [step[1:4] for step in before] == [(0.0, False, False)] * 5
    assert (terminated, truncated, info["rollout"].success) == (True, False, True)
    assert reward == callgym.score(info["rollout"], "gated")[0].reward != 1.0
    assert seen["messages"] == info["rollout"].messages and seen in env.observation_space
    with pytest.raises(callgym.EpisodeOverError, match="Reset"):
        env.step("Hello?")


def test_only_an_approved_write_and_the_right_report_succeed():
    last = [list(map(started(reward="gated").step, script))[-1] for script, _ in ENDINGS]
    assert_endings([info["rollout"] for *_, info in last])
    assert [step[1] for step in last] == expected_rewards("gated")


def test_a_question_is_answered_and_the_episode_goes_on():
    seen, _, terminated, _, _ = started().step(QUESTION)
    assert seen["messages"][-1]["role"] == "user" and not terminated


def test_the_turn_cap_and_a_token_limit_are_failures_that_terminate():
    assert started(max_turns=1).step(FIND)[1:4] == (0.0, True, False)
    env = started()
    for turn in RIGHT[:-1]:
        env.step(turn)
    *_, reward, terminated, _, info = env.step({"content": RIGHT[-1], "finish_reason": "length"})
    assert (reward, terminated, info["rollout"].stop, info["rollout"].state_ok) == (0.0, True, "length", True)
    assert info["rollout"].explain() == ["stopped early: length"]


def test_a_bug_in_the_simulator_truncates_and_is_not_a_zero():
    env = SuiteEnv(buggy_suite())
    env.reset()
    _, reward, terminated, truncated, _ = env.step(call("divide", by=0))
    assert math.isnan(reward) and (terminated, truncated) == (False, True)


def test_a_seed_fixes_the_task_and_new_ids():
    def played(seed):
        env = SuiteEnv(shop_suite())
        task = env.reset(seed=seed)[1]["task_id"]
        return task, env.step(call("create_customer", email="a@example.com"))[0]["messages"][-1]["content"]

    runs = [played(seed) for seed in range(8)]
    assert runs == [played(seed) for seed in range(8)]
    assert {task for task, _ in runs} == {"cancel", "onboard"} and len(set(runs)) == 8


def test_changing_an_observation_does_not_change_the_episode():
    env = started()
    seen = env.step(FIND)[0]
    seen["messages"][1]["content"], seen["tools"][0]["function"]["name"] = "meddled", "meddled"
    assert "meddled" not in repr(env.step(FIND)[0])


def test_it_runs_in_a_vector():
    envs = gymnasium.make_vec("callgym/Suite-v0", 2, vectorization_mode="sync", suite=SHOP)
    envs.reset(seed=[0, 0], options={"task": "cancel"})
    *_, (_, rewards, terminated, _, _) = (envs.step((turn, FIND)) for turn in RIGHT)
    assert rewards.tolist() == [1.0, 0.0] and terminated.tolist() == [True, False]


def test_misuse_is_named():
    with pytest.raises(gymnasium.error.ResetNeeded):
        SuiteEnv(shop_suite()).step("Hello.")
    with pytest.raises(callgym.CallgymError, match="Did you mean 'task'"):
        started().reset(options={"task_id": "cancel"})
    with pytest.raises(callgym.CallgymError, match="assistant message"):
        started().step(3)
    with pytest.raises(callgym.UnavailableError, match="schedule"):
        started(reward="progressive")
    with pytest.warns(UserWarning, match="no effect"):
        started(reward="irc")
