"""`samples/trl` was written by TRL's own GRPOTrainer: see `samples/make_trl.py`."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from callgym import CallgymError
from tests.formats.logs import read, saved

RUN = Path(__file__).parents[1] / "samples" / "trl"


def test_trls_own_files_give_tasks_calls_and_figures(tmp_path):
    shutil.copytree(RUN, tmp_path / "run")
    saved(tmp_path / "run" / "checkpoint-2" / "trainer_state.json", "{}")
    rollouts = read(tmp_path / "run", success_key="outcome")
    assert [made.step for made in rollouts] == [1] * 8 + [2] * 8
    assert len({made.task_id for made in rollouts}) == 2
    group = rollouts[:4]
    assert [made.success for made in group] == [True, False, False, False]
    assert [[(call.tool, call.writes, call.failure) for call in made.calls] for made in group] == [
        [("get_order", False, None), ("cancel_order", True, None)],
        [("get_order", False, "rejected")],
        [("cancel_order", True, "format")],
        [],
    ]
    assert group[0].components == {"outcome": 1.0, "brevity": -0.5}
    assert group[3].components == {"outcome": 0.0, "brevity": None}


def test_the_total_is_the_one_from_which_trl_made_its_advantages():
    group = read(RUN, success_key="outcome")[:4]
    rewards = np.array([made.reward for made in group])
    expected = (rewards - rewards.mean()) / (rewards.std(ddof=1) + 1e-4)
    assert [made.advantage for made in group] == pytest.approx(expected, abs=1e-5)


def test_with_several_rewards_it_asks_which_is_success():
    notes = []
    assert {each.success for each in read(RUN, notes)} == {None}
    assert "`success_key=` (such as outcome, brevity)" in "".join(notes)


def test_one_reward_of_0_or_1_needs_no_option(tmp_path):
    table = pyarrow.parquet.read_table(RUN / "completions" / "completions_00001.parquet").drop_columns("brevity")
    pyarrow.parquet.write_table(table, tmp_path / "one.parquet")
    assert [made.success for made in read(tmp_path)] == [True, False, False, False] * 2


def test_a_cut_off_parquet_file_is_an_error(tmp_path):
    whole = (RUN / "completions" / "completions_00001.parquet").read_bytes()
    with pytest.raises(CallgymError, match=r"cut\.parquet: this is not a whole Parquet file"):
        read(saved(tmp_path / "cut.parquet", whole[:-100]))


def batch(step, prompts="abcd", weights=(1, 1), size=4, scaled=True, seed=None, **extras):
    """A step's table, with advantages as TRL 1.20 makes them. Each extra is a function that makes its column."""
    random, count = np.random.default_rng(step if seed is None else seed), size * len(prompts)
    rewards = {"outcome": random.integers(0, 2, count), "style": random.integers(0, 4, count) / 3}
    rewards = {name: np.float32(values) for (name, values), _ in zip(rewards.items(), weights, strict=False)}
    totals = (np.float32(weights) @ np.array([*rewards.values()])).reshape(-1, size)
    advantages = totals - totals.mean(axis=1, keepdims=True)
    advantages /= totals.std(axis=1, ddof=1, keepdims=True) + 1e-4 if scaled else 1
    return {
        "step": [step] * count,
        "prompt": [prompt for prompt in prompts for _ in range(size)],
        "completion": [f"Reply {number}." for number in random.integers(0, 99, count)],
        **{name: values.tolist() for name, values in rewards.items()},
        **{name: extra(random, count) for name, extra in sorted(extras.items())},
        "advantage": advantages.ravel().tolist(),
    }


def run(folder, *batches):
    (folder / "completions").mkdir()
    for each in batches:
        path = folder / "completions" / f"completions_{each['step'][0]:05d}.parquet"
        pyarrow.parquet.write_table(pyarrow.table(each), path)
    return folder


def seconds(random, count):
    return (random.random(count) * 30).tolist()


def by_prompt(random, count):
    return np.repeat(random.random(count // 4), 4).tolist()


@pytest.mark.parametrize("scaled", [True, False])
@pytest.mark.parametrize("weights", [(1,), (1, 1), (1, 0.2), (1, -0.05)])
def test_the_advantages_tell_rewards_and_their_weights_from_extras(tmp_path, weights, scaled):
    batches = [batch(step, weights=weights, scaled=scaled, seconds=seconds, weight=by_prompt) for step in (1, 2)]
    rollouts = read(run(tmp_path, *batches), notes := [])
    names = ["outcome", "style"][: len(weights)]
    totals = [np.dot(weights, values) for each in batches for values in zip(*map(each.get, names), strict=True)]
    assert [made.reward for made in rollouts] == pytest.approx(totals) and [*rollouts[0].components] == names
    assert "are not in the reward: seconds, weight." in "".join(notes)
    assert {made.success for made in rollouts} == ({True, False} if len(weights) == 1 else {None})


def test_a_column_that_the_advantages_cannot_place_is_named_unless_a_checkpoint_lists_the_rewards(tmp_path):
    read(run(tmp_path, table := batch(1, weights=(1,), difficulty=by_prompt)), notes := [])
    assert "or come from log_extra: difficulty." in "".join(notes)
    saved(tmp_path / "checkpoint-1" / "trainer_state.json", json.dumps({"log_history": [{"rewards/outcome/mean": 1}]}))
    assert [made.success for made in read(tmp_path)] == table["outcome"]


@pytest.mark.parametrize("scaled", [True, False])
def test_pairs_show_the_weights_only_if_they_are_not_scaled(tmp_path, scaled):
    batches = [batch(step, "abcdefgh", (1, 0.2), size=2, scaled=scaled) for step in (1, 2)]
    read(run(tmp_path, *batches), notes := [])
    assert ("do not confirm" if scaled else "1 * outcome + 0.2 * style") in "".join(notes)


def test_a_column_after_one_of_text_is_an_extra(tmp_path):
    table = batch(1, weights=(1,), answer=lambda _, count: ["7"] * count, difficulty=by_prompt)
    assert [made.reward for made in read(run(tmp_path, table))] == table["outcome"]


def test_a_batch_that_is_logged_at_four_steps_is_read_once(tmp_path):
    rollouts = read(run(tmp_path, *(batch(step, seed=(step - 1) // 4) for step in range(1, 9))), notes := [])
    assert [made.step for made in rollouts] == [1] * 16 + [5] * 16
    assert "Each batch is read once" in "".join(notes)


@pytest.mark.parametrize("prompts", ["aabc", "abab", "aaaa", "aabb"])
def test_a_prompt_that_is_drawn_twice_makes_two_groups(tmp_path, prompts):
    rollouts = read(run(tmp_path, batch(1, prompts), batch(2, prompts)))
    assert [made.group for made in rollouts] == [str(group) for group in range(1, 9) for _ in range(4)]


def test_a_group_may_have_unlike_prompts(tmp_path):
    rollouts = read(run(tmp_path, batch(1) | {"prompt": [f"Order {number}" for number in range(16)]}))
    assert [made.group for made in rollouts] == [group for group in "1234" for _ in range(4)]


def test_a_total_of_0_or_1_from_two_functions_is_no_verdict(tmp_path):
    table = batch(1, "a") | {"outcome": [0.0] * 4, "style": [1.0, 0.0, 1.0, 0.0], "advantage": [0.5, -0.5] * 2}
    assert {made.success for made in read(run(tmp_path, table))} == {None}
    assert {made.success for made in read(tmp_path, success_key="outcome")} == {False}


def test_nan_advantages_stay_nan(tmp_path):
    table = batch(1, weights=(1,))
    table["advantage"][:4] = [math.nan, math.nan, None, None]
    assert [math.isnan(made.advantage) for made in read(run(tmp_path, table))] == [True] * 4 + [False] * 12
