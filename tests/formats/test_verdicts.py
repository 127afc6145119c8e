import math
import os
import threading

import pytest

import callgym
from callgym import CallgymError
from tests.formats.logs import lines, read, row, saved

BRIEF = [{"role": "assistant", "content": "No."}]
LATE = [row(task % 9, task % 2, messages=BRIEF) for task in range(250)] + [row(reward=0.4)]


def test_one_graded_reward_makes_every_reward_a_score_however_late_it_comes(tmp_path):
    path = saved(tmp_path / "late.jsonl", LATE)
    assert {each.success for each in read(path)} == {None}
    result = callgym.audit(path, warn=lambda _: None)
    assert (result.rollouts, result.success_rate, result.read.success_from) == (251, None, {})
    assert sum("Rewards such as 0.4" in note for note in result.notes) == 1


def test_a_pipe_with_a_late_graded_reward_is_refused_since_it_cannot_be_read_again(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.jsonl")
    threading.Thread(target=pipe.write_text, args=[lines(LATE)], daemon=True).start()
    with pytest.raises(CallgymError, match="`success_threshold=`"):
        read(pipe)


def test_a_null_success_is_not_filled_in_from_the_reward(tmp_path):
    rollouts = read(saved(tmp_path / "log.jsonl", [row(success=None), row(success=False)]))
    assert [each.success for each in rollouts] == [None, False]


def test_a_graded_success_key_is_an_error_and_not_a_skipped_row(tmp_path):
    path = saved(tmp_path / "log.jsonl", [row(f1=1), row(f1=0), row(f1=0.5)])
    with pytest.raises(CallgymError, match=r"line 3: 'f1' is 0.5, not 0 or 1"):
        read(path, success_key="f1")


def test_a_logged_nan_is_told_from_no_advantage(tmp_path):
    broken, absent = read(saved(tmp_path / "log.jsonl", [row(advantage=math.nan), row(advantage=None)]))
    assert math.isnan(broken.advantage) and absent.advantage is None


@pytest.mark.parametrize(
    ("fields", "flags", "source"),
    [
        ({}, [], "from a reward of 0 or 1"),
        ({"is_success": True}, [], "from `is_success`"),
        ({"reward": 0.7}, ["--success-threshold", 0.5], "from `reward` of at least 0.5"),
        ({"reward": 0.7}, [], "unknown"),
    ],
)
def test_the_audit_opens_with_what_it_understood(tmp_path, cli, fields, flags, source):
    path = saved(tmp_path / "log.jsonl", [row(task, **fields) for task in "aab"] + [7])
    opening = " ".join(cli("audit", path, *flags).out.split())
    assert opening.startswith("3 rollouts of 2 tasks, in 2 groups, with 6 calls. Format: chat messages.")
    assert f"Success: {source}. 1 row was skipped." in opening


def test_scoring_in_place_never_drops_a_skipped_row(tmp_path, cli):
    path = saved(tmp_path / "log.jsonl", [row(), row(), row(reward="high")])
    before = path.read_bytes()
    assert "would lose the rows" in cli("score", path, "--out", path, "--force").err
    assert path.read_bytes() == before
