import json
import random

import pytest

import callgym
from callgym import CallgymError
from callgym.formats import turn_rows
from tests.formats.logs import conversation, read, row, saved

ENDS = (2, 4, 6)


def whole(task, trial):
    return row(task, float(trial % 2), rollout_id=f"r{trial}", messages=conversation(f"{task}{trial}"))


def growing(full, turn):
    return {**full, "turn_index": turn, "messages": full["messages"][: ENDS[turn]]}


def only_new(full, turn):
    return {**full, "turn": turn + 1, "messages": full["messages"][ENDS[turn] - 2 : ENDS[turn]]}


def prompt_and_completion(full, turn):
    *prompt, last = full["messages"][: ENDS[turn]]
    return {**full, "turn_index": turn, "messages": None, "prompt": prompt, "completion": [last]}


def rewritten(full, turn):
    *history, last = full["messages"][: ENDS[turn]]
    history = [{**each, "content": "(earlier)"} if each["role"] == "assistant" else each for each in history]
    return {**full, "turn_index": turn, "messages": [*history, last]}


WHOLE = [whole(task, trial) for task in "ab" for trial in range(3)]


def by_id(rollouts):
    return sorted(rollouts, key=lambda each: (each.task_id, each.id))


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("layout", [growing, only_new, prompt_and_completion, rewritten])
def test_a_row_for_each_turn_reads_as_a_row_for_each_rollout(tmp_path, layout, shuffled):
    rows = [layout(full, turn) for full in WHOLE for turn in range(3)]
    if shuffled:
        random.Random(0).shuffle(rows)
    joined = read(saved(tmp_path / "turns.jsonl", rows), notes := [])
    assert by_id(joined) == read(saved(tmp_path / "whole.jsonl", WHOLE))
    assert "were joined" in notes[0]


@pytest.mark.parametrize("lacking", ["turn_index", "rollout_id"])
def test_growing_rows_need_only_an_id_or_a_number(tmp_path, lacking):
    rows = [growing(full, turn) for full in WHOLE for turn in range(3)]
    rollouts = read(saved(tmp_path / "turns.jsonl", [{k: v for k, v in r.items() if k != lacking} for r in rows]))
    assert [len(each.turns) for each in rollouts] == [3] * 6


def test_whole_rollouts_that_share_an_id_or_count_their_turns_stay_apart(tmp_path):
    epochs = [growing(WHOLE[0], turn) for turn in (0, 1, 2, 0, 1)]
    assert [len(each.turns) for each in read(saved(tmp_path / "epochs.jsonl", epochs))] == [3, 2]
    counted = [row(turn=turn, messages=conversation(str(turn))) for turn in (1, 2, 3)]
    assert len(read(saved(tmp_path / "counted.jsonl", counted))) == 3
    assert len(read(saved(tmp_path / "same.jsonl", [WHOLE[0]] * 3))) == 3


def test_figures_that_differ_between_rows_are_those_of_the_turns(tmp_path):
    rows = [growing(WHOLE[0], turn) | {"reward": paid, "advantage": -paid} for turn, paid in enumerate([0.25, 0, 1])]
    [made] = read(saved(tmp_path / "turns.jsonl", rows))
    assert made.reward == 1.25
    assert [(turn.reward, turn.advantage) for turn in made.turns] == [(0.25, -0.25), (0, 0), (1, -1)]


def test_rows_too_far_apart_are_refused_and_not_read_as_two_rollouts(tmp_path, monkeypatch):
    monkeypatch.setattr(turn_rows, "MAX_HELD_MESSAGES", 7)
    in_order = [growing(full, turn) for full in WHOLE for turn in range(3)]
    assert len(read(saved(tmp_path / "near.jsonl", in_order))) == 6
    with pytest.raises(CallgymError, match=r"line 7: .*Sort the rows"):
        read(saved(tmp_path / "far.jsonl", sorted(in_order, key=lambda each: each["turn_index"])))


def test_short_rollouts_no_longer_count_for_less(data):
    path = data.parent / "cases/logs/row-per-turn.jsonl"
    rewards = {each["rollout_id"]: each["reward"] for each in map(json.loads, path.read_text().splitlines())}
    result = callgym.audit(path, warn=lambda _: None)
    assert (result.rollouts, result.success_rate) == (64, sum(rewards.values()) / 64) == (64, 0.5625)


def played(trial, turns):
    """A whole rollout of the one task, with actions of its own."""
    chat = conversation(f"X{trial}")
    return [conversation()[0], *chat[1 : 2 * turns - 1], {"role": "assistant", "content": "Done."}]


@pytest.mark.parametrize("most_held", [3, 1000])
@pytest.mark.parametrize(("name", "number"), [("id", "turn"), ("rollout_id", "step_idx")])
def test_whole_rollouts_with_one_id_and_other_numbers_stay_apart(tmp_path, monkeypatch, name, number, most_held):
    monkeypatch.setattr(turn_rows, "MAX_HELD_MESSAGES", most_held)
    rows = [
        row(task, messages=played(trial, turns), **{name: 0, number: turns})
        for trial, turns in enumerate([2, 3, 1, 3])
        for task in "ab"
    ]
    assert [len(each.turns) for each in read(saved(tmp_path / "log.jsonl", rows))] == [2, 2, 3, 3, 1, 1, 3, 3]


def test_rollouts_whose_ids_repeat_keep_the_order_of_the_file(tmp_path):
    rows = [row(reward=at, rollout_id=id) for at, id in enumerate("abbab")]
    assert [each.reward for each in read(saved(tmp_path / "log.jsonl", rows))] == [0, 1, 2, 3, 4]


def test_a_large_batch_may_log_all_first_turns_before_the_second(tmp_path):
    rows = [row(rollout_id=id, messages=conversation()[:end]) for end in (2, 4) for id in range(512)]
    assert [len(each.turns) for each in read(saved(tmp_path / "log.jsonl", rows))] == [2] * 512


def test_many_odd_rows_among_held_ones_do_not_end_the_file(tmp_path):
    brief = [{"role": "assistant", "content": "No."}]
    rows = [each for id in range(120) for each in (row(rollout_id=id, messages=brief), {"loss": 0.1})]
    assert len(read(saved(tmp_path / "log.jsonl", rows))) == 120
