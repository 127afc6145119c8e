"""`samples/trl` was written by TRL's own GRPOTrainer: see `samples/make_trl.py`."""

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
