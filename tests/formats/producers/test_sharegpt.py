import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callgym.formats.producers.toolace import bracketed_calls
from tests.formats.logs import read, saved
from tests.formats.producers.outputs import KEY, counts, leaks

GET, PAY = '{"name": "get", "arguments": {"id": "it\'s"}}', '{"name": "pay", "arguments": {}}'
GOOD, BAD = '{"ok": true}', '{"error": "no"}'


def row(*turns, **fields):
    return {"conversations": [{"from": who, "value": text} for who, text in (("human", "Pay."), *turns)], **fields}


def wrapped(key, name, result):
    return f'{{"name": "{name}", "{key}": {result}}}'


def tagged(tag, *bodies):
    return "\n".join(f"<{tag}>\n{body}\n</{tag}>" for body in bodies)


@pytest.mark.parametrize(
    "turns",
    [
        [("function_call", GET), ("observation", GOOD), ("function_call", PAY), ("observation", BAD)],
        [("function_call", GET), ("function_call", PAY), ("observation", GOOD), ("observation", BAD)],
        [("function_call", f"<think>Both.</think>[{GET}, {PAY}]"), ("observation", f"[{GOOD}, {BAD}]")],
        [("function_call", f"Both.<tool_call>[{GET}, {PAY}]</tool_call>"), ("observation", f"{GOOD}\n{BAD}")],
        [("function_call", f"[{GET}, {PAY}]"), ("observation", f"{GOOD}\n</tool_response>\n<tool_response>\n{BAD}")],
        [
            ("gpt", tagged("tool_call", GET, PAY)),
            ("tool", tagged("tool_response", wrapped("content", "get", GOOD), wrapped("content", "pay", BAD))),
        ],
        [
            ("gpt", '<functioncall> {"name": "get", "arguments": \'{"id": "it\'s"}\'} <|endoftext|>'),
            ("tool", GOOD),
            ("function-call", PAY),
            ("function-response", BAD),
        ],
        [
            ("assistant", '[get(id="it\'s"), pay()]'),
            ("tool", f"[{wrapped('results', 'get', GOOD)}, {wrapped('results', 'pay', BAD)}]"),
        ],
    ],
)
def test_each_spelling_gives_the_same_calls(tmp_path, turns):
    [rollout] = read(saved(tmp_path / "log.jsonl", [row(*turns, ("gpt", "[Sorry (again)]"))]))
    calls = [(each.tool, json.loads(each.arguments), each.ok) for each in rollout.calls]
    assert calls == [("get", {"id": "it's"}, True), ("pay", {}, False)]


def test_typed_parts_and_other_content_blocks(tmp_path):
    def turn(role, **parts):
        return {"role": role, "content": [{"type": kind, "value": value} for kind, value in parts.items()]}

    typed = [turn("user", text="Pay."), turn("assistant", reasoning="Hm.", tool_call=PAY), turn("tool", text=BAD)]
    blocks = [{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "pay", "input": {}}]}]
    rollouts = read(saved(tmp_path / "log.jsonl", [{"messages": typed}, {"conversations": blocks}]))
    assert [[(call.tool, call.ok) for call in each.calls] for each in rollouts] == [[("pay", False)], [("pay", None)]]


def test_a_rows_other_keys_and_odd_rows(tmp_path):
    fields = {"system": "Be brief.", "tools": '[{"name": "pay"}]', "subcategory": "Bills", "task": "Pay a bill"}
    rows = [
        row(("function_call", '{"name": "pay", "argu'), reward=1, settings={"api_key": KEY}, **fields),
        row(("gpt", "No."), reward=0, **{**fields, "system": "Refuse.", "tools": ""}),
        row(("narrator", "Meanwhile")),
    ]
    path = saved(tmp_path / "log.json", json.dumps(rows))
    first, _ = rollouts = read(path, notes := [])
    assert counts(rollouts) == (2, 2, 1, 1)
    assert (first.messages[0]["role"], first.calls[0].failure) == ("system", "format")
    assert first.tools[0]["function"]["name"] == "pay"
    assert "item 3: message 2: its `from` is none of" in str(notes) and not leaks(path)


def test_hermes_batches_are_not_counted_beside_their_merged_file(tmp_path):
    for name in ("trajectories.jsonl", "batch_0.jsonl"):
        saved(tmp_path / name, [row(("gpt", "Done."))])
    saved(tmp_path / "checkpoint.json", "{}")
    assert len(read(tmp_path)) == 1


LEAVES = st.none() | st.booleans() | st.integers() | st.text("a'\"\\,)]= \né", max_size=6)
VALUES = st.recursive(LEAVES, lambda each: st.lists(each, max_size=2) | st.dictionaries(st.just("k"), each))


@pytest.mark.slow
@settings(derandomize=True, max_examples=300, deadline=None)
@given(VALUES, st.sampled_from([repr, json.dumps]))
def test_toolace_values_are_read_in_either_spelling(value, spell):
    calls = bracketed_calls(f"[Market Trends (v2) API(from={spell(value)}, page-size=2), /v1/list()]")
    found = [(each["name"], json.loads(each["arguments"])) for each in calls]
    assert found == [("Market Trends (v2) API", {"from": value, "page-size": 2}), ("/v1/list", {})]


@pytest.mark.parametrize("text", ["[a(b)]", "[a(b=c)]", "[a(b=1)] and [c()]", "[a(b=open('f'))]", "[a(b=[[[)]"])
def test_other_bracketed_text_is_no_call(text):
    assert bracketed_calls(text) is None
