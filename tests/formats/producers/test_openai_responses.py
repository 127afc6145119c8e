import json

import pytest

from callgym import CallgymError
from tests.formats.logs import conversation, read, saved
from tests.formats.producers.trainers import KEY, assert_no_key, formats_in, results
from tests.formats.test_responses import USER, call, output, says

ITEMS = [USER, call("a"), output("a", "1"), says("One")]


def response(id, *items, **fields):
    tools = [{"type": "mcp", "authorization": KEY}]
    return {"id": id, "object": "response", "output": items, "usage": {"output_tokens": 5}, "tools": tools, **fields}


@pytest.mark.parametrize(
    "fields",
    [
        {"items": ITEMS},
        {"messages": ITEMS},
        {"input": ITEMS},
        {"input": "Hi", "output": ITEMS[1:]},
        {"input": ITEMS[:3], "output": "One"},
        {"input": [USER], "items": ITEMS},
        {"request": {"input": ITEMS[:3]}, "response": response("r", ITEMS[3])},
    ],
)
def test_a_row_of_items(tmp_path, fields):
    [made] = read(path := saved(tmp_path / "log.jsonl", [{"task_id": "t", "reward": 1, **fields}]))
    assert (made.task_id, made.success, results(made), len(made.messages)) == ("t", True, [("get", "1")], 4)
    assert formats_in(path) == {"OpenAI Responses"}


def test_bare_items_as_a_document_as_lines_or_as_a_list_on_each_line(tmp_path):
    for content, count in (json.dumps(ITEMS, indent=1), 1), (ITEMS, 1), ([ITEMS] * 3, 3):
        assert [results(each) for each in read(saved(tmp_path / "log.json", content))] == [[("get", "1")]] * count
    with pytest.raises(CallgymError, match="A rollout must be an object"):
        read(saved(tmp_path / "log.json", json.dumps(conversation())))


def test_responses_that_carry_on_from_each_other_are_one_rollout(tmp_path):
    rows = [
        {"input": "Hi", "response": response("r1", call("a"))},
        {"input": [USER], "response": response("s1", call("b"))},
        {"input": [output("a", "1")], "response": response("r2", says("One"), previous_response_id="r1"), "reward": 1},
        {"input": [USER, call("b"), output("b", "2")], "response": response("s2", says("Two")), "reward": 0},
    ]
    rollouts = read(path := saved(tmp_path / "log.jsonl", rows))
    assert [(results(each), each.success) for each in rollouts] == [([("get", "1")], True), ([("get", "2")], False)]
    assert [turn.tokens for turn in rollouts[0].turns] == [5, 5]
    assert_no_key(path)


def test_responses_alone_or_from_a_batch_are_each_a_task(tmp_path):
    rows = [
        response("r1", call("a"), incomplete_details={"reason": "max_output_tokens"}),
        {"custom_id": "c", "response": {"status_code": 200, "body": response("r2", says("Hi"))}, "error": None},
        response("r3", status="failed", error={"message": KEY}),
    ]
    rollouts = read(path := saved(tmp_path / "log.jsonl", rows))
    assert [(each.task_id, each.stop) for each in rollouts] == [("r1", "length"), ("c", None), ("r3", "error")]
    assert_no_key(path)
