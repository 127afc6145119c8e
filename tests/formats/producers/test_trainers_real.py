"""The trainers' real files, against counts that were taken from their JSON."""

import json

import pytest

import callgym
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


def test_old_verifiers_rows_are_grouped_by_prompt_since_each_id_holds_three_problems(data):
    path = data / "logs/verifiers/task-default.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    assert [len({row["answer"] for row in rows if row["id"] == id}) for id in range(5)] == [3] * 5
    rollouts = read(path, notes := [], success_key="correct_answer_reward_func")
    assert [(each.success, each.reward) for each in rollouts] == [
        (row["correct_answer_reward_func"] == 1, row["reward"]) for row in rows
    ]
    assert len({(each.task_id, row["answer"]) for each, row in zip(rollouts, rows, strict=True)}) == 5
    assert "numbered them wrongly" in notes[0]
    for task_key, passes_thrice in ((None, 0.6), ("id", 0.4)):
        result = callgym.audit(path, task_key=task_key, success_key="correct_answer_reward_func", warn=notes.append)
        assert (result.tasks, result.pass_hat_k[2]) == (5, pytest.approx(passes_thrice))


def test_logs_with_no_verdict_are_given_none(data):
    for name in "eval-protocol/airline.jsonl", "atropos/rubiks.jsonl":
        assert {each.success for each in read(data / "logs" / name)} == {None}
    assert len({each.group for each in read(data / "logs/atropos/rubiks.jsonl")}) == 2
