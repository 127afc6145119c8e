"""The trainers' real files, against counts that were taken from their JSON."""

import json

import pytest

from tests.formats.logs import read
from tests.formats.producers.trainers import formats_in


@pytest.mark.parametrize(
    ("name", "format", "counts"),
    [
        ("verifiers/string-calls.jsonl", "verifiers", (15, 15, 71, 11)),
        ("verifiers/task-default.jsonl", "verifiers", (15, 5, 15, 0)),
        ("nemo-gym/workplace_assistant.jsonl", "NeMo Gym", (5, 5, 8, 4)),
        ("rllm/strands.json", "rLLM", (1, 1, 1, 0)),
        ("atropos/rubiks.jsonl", "Atropos", (8, 1, 9, 0)),
        ("eval-protocol/airline.jsonl", "Eval Protocol", (2, 2, 8, 0)),
    ],
)
def test_rollouts_tasks_calls_and_successes(data, name, format, counts):
    rollouts = read(path := data / "logs" / name, notes := [])
    tasks, calls = {each.task_id for each in rollouts}, [call for each in rollouts for call in each.calls]
    assert (len(rollouts), len(tasks), len(calls), sum(each.success is True for each in rollouts)) == counts
    assert formats_in(path) == {format} and not any("Skipped" in note for note in notes)


def test_verifiers_default_task_is_no_task(data):
    path = data / "logs/verifiers/task-default.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    rollouts = read(path, success_key="correct_answer_reward_func")
    assert [(each.task_id, each.success, each.reward) for each in rollouts] == [
        (str(row["id"]), row["correct_answer_reward_func"] == 1, row["reward"]) for row in rows
    ]
    always_right = [task for task in "01234" if all(each.success for each in rollouts if each.task_id == task)]
    assert sum(each.success for each in rollouts) == 12 and len(always_right) / 5 == 0.4
    assert [each.task_id for each in read(path, task_key="answer")] == [row["answer"] for row in rows]


def test_verifiers_old_ids_mix_prompts_and_the_reader_says_so(data):
    path = data / "logs/verifiers/task-default.jsonl"
    read(path, notes := [])
    assert "same `id` have different prompts" in notes[0]
    rollouts = read(path, notes := [], task_key="prompt", success_key="correct_answer_reward_func")
    assert [len({each.task_id for each in rollouts[at::5]}) for at in range(5)] == [1] * 5
    assert len({each.task_id for each in rollouts}) == 5 and "same `id`" not in str(notes)


def test_logs_with_no_verdict_are_given_none(data):
    for name in "eval-protocol/airline.jsonl", "atropos/rubiks.jsonl":
        assert {each.success for each in read(data / "logs" / name)} == {None}
    assert len({each.group for each in read(data / "logs/atropos/rubiks.jsonl")}) == 2
