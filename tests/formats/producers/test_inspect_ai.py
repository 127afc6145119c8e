import json
import warnings
import zipfile

import pytest

from callgym import CallgymError
from tests.formats.logs import read, saved
from tests.formats.producers.outputs import KEY, counts, leaks

SPEC = {"task": "orders", "model": "m", "created": "2025-01-01", "model_args": {"api_key": KEY}}
HEADER = {"status": "success", "eval": SPEC, "plan": {"config": {"top_p": 0.9, "extra_body": {"key": KEY}}}}


def sample(id=1, value="C", **fields):
    messages = [
        {"role": "user", "content": "Where is A1?", "source": "input"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "a", "function": "get", "arguments": {"id": "A1"}}]},
        {"role": "tool", "content": "Error codes: none", "tool_call_id": "a"},
    ]
    return {"id": id, "epoch": 1, "messages": messages, "scores": {"match": {"value": value}}, **fields}


def log(path, *samples, **header):
    return saved(path, json.dumps({**HEADER, **header, "samples": samples}, indent=1))


def test_grades_are_verdicts_and_partial_credit_is_no_success(tmp_path):
    path = log(tmp_path / "log.json", *(sample(value=value) for value in ("C", "I", "P", "N", True, None)))
    rollouts = read(path)
    assert [each.success for each in rollouts] == [True, False, False, False, True, None]
    assert [each.reward for each in rollouts] == [1, 0, 0.5, 0, 1, None]
    assert (rollouts[0].task_id, rollouts[0].settings, rollouts[0].calls[0].ok) == ("orders/1", {"top_p": 0.9}, True)
    assert read(path, success_threshold=0.5)[2].success


def test_a_graded_number_is_no_verdict(tmp_path):
    rollouts = read(log(tmp_path / "log.json", sample(value=1.0), sample(value=0.3), sample(value="some text")))
    assert [(each.success, each.reward) for each in rollouts] == [(None, 1), (None, 0.3), (None, None)]


def test_of_several_scores_the_headline_is_taken_and_any_can_be_named(tmp_path):
    scores = {"style": {"value": "I"}, "checks": {"value": {"paid": "C", "polite": "no"}}}
    samples = sample(scores=scores), sample(2, scores=None, error={"message": KEY})
    path = log(tmp_path / "log.json", *samples)
    [first, _] = read(path, notes := [])
    assert (first.success, first.components) == (False, {"style": 0, "checks.paid": 1, "checks.polite": 0})
    assert "style is taken as the reward" in notes[0]
    assert [each.success for each in read(path, success_key="checks.paid")] == [True, None]
    declared = {**SPEC, "headline_metric": {"scorer": "checks", "score": "paid"}}
    assert read(log(path, *samples, eval=declared))[0].success


def test_another_scorer_never_stands_in_for_the_first(tmp_path):
    spec = {**SPEC, "scorers": [{"name": "judge"}, {"name": "match"}]}
    assert read(log(tmp_path / "log.json", sample(), eval=spec))[0].success is None


def test_limits_are_stops_and_errors_are_unscored(tmp_path):
    ends = [{"limit": {"type": "message"}}, {"limit": {"type": "token"}}, {"error": {"message": KEY}}]
    path = log(tmp_path / "log.json", *(sample(value="I", **end) for end in [*ends, {"invalidation": {"author": "a"}}]))
    found = [(each.stop, each.success, each.reward) for each in read(path)]
    assert found == [("turn_cap", False, 0), ("length", False, 0), ("error", None, None), ("error", None, None)]
    assert not leaks(path)


def test_content_blocks_attachments_and_unparsed_arguments(tmp_path):
    search = {"type": "tool_use", "id": "s", "name": "search", "arguments": "{}", "result": "Found."}
    complaint = 'Error parsing the following tool call arguments:\n\n{"id": \n\nError details: bad'
    messages = [
        {"role": "user", "content": "Example", "source": "input"},
        {"role": "assistant", "content": "Shown, not played.", "source": "input"},
        {"role": "user", "content": [{"type": "image", "image": "attachment://1"}, {"type": "text", "text": "tc://2"}]},
        {"role": "assistant", "content": [{"type": "reasoning", "reasoning": "Hm."}, search]},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "a", "function": "get", "arguments": {}, "parse_error": complaint}],
        },
        {"role": "tool", "content": "", "tool_call_id": "a", "error": {"type": "parsing", "message": complaint}},
    ]
    attachments = {"1": "data:image/png;base64,AAAA", "2": "What is this?"}
    [rollout] = read(log(tmp_path / "log.json", sample(messages=messages, attachments=attachments)))
    assert "[image]\\nWhat is this?" in rollout.messages[1]["content"]
    assert rollout.messages[rollout.turns[0].message]["reasoning_content"] == "Hm."
    calls = [(each.turn, each.tool, each.arguments, each.failure) for each in rollout.calls]
    assert calls == [(0, "search", "{}", None), (1, "get", '{"id": ', "format")]


def test_older_logs_show_a_limit_only_by_the_number_of_messages(tmp_path):
    specs = [{**SPEC, "config": {"max_messages": most}} for most in (3, 4)]
    assert [read(log(tmp_path / "log.json", sample(), eval=each))[0].stop for each in specs] == ["turn_cap", None]


def test_the_first_logs_had_one_score(tmp_path):
    old = {"id": 1, "messages": sample()["messages"], "score": {"value": "C"}}
    [rollout] = read(log(tmp_path / "log.json", old, results={"scorer": {"name": "match"}}))
    assert (rollout.success, rollout.components) == (True, {"match": 1})


def test_an_unfinished_archive_with_a_sample_logged_twice_and_an_odd_one(tmp_path):
    members = {"10": sample(10), "2": sample(2, "I"), "3": {"id": 3}}
    with zipfile.ZipFile(tmp_path / "log.eval", "w") as archive, warnings.catch_warnings(action="ignore"):
        archive.writestr("_journal/start.json", json.dumps({"eval": SPEC}))
        for name, member in [*members.items(), ("2", sample(2, "C"))]:
            archive.writestr(f"samples/{name}_epoch_1.json", json.dumps(member))
    rollouts = read(tmp_path, notes := [])
    assert [(each.task_id, each.success) for each in rollouts] == [("orders/2", True), ("orders/10", True)]
    assert "did not finish" in notes[0] and "sample 2: the key 'messages' is missing" in notes[1]


def test_a_folder_counts_a_retried_task_once_and_keeps_tasks_apart(tmp_path):
    log(tmp_path / f"2025-01-01T10-00-00_orders_{'a' * 22}.json", sample(), status="error")
    log(tmp_path / f"2025-01-01T11-00-00_orders_{'a' * 22}.json", sample(), sample(2))
    log(tmp_path / f"2025-01-01T11-00-00_refunds_{'b' * 22}.json", sample(), eval={**SPEC, "task": "refunds"})
    saved(tmp_path / "eval-set.json", '{"eval_set_id": "s"}')
    assert counts(read(tmp_path, notes := [], writes=[])) == (3, 3, 3, 3)
    assert not notes


def test_a_log_with_no_samples_and_another_zip_say_so(tmp_path):
    with pytest.raises(CallgymError, match="has no samples"):
        read(log(tmp_path / "log.json"))
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("log.jsonl", "{}")
    with pytest.raises(CallgymError, match="not an Inspect log"):
        read(tmp_path / "logs.zip")
