import pytest

from callgym import CallgymError, Rollout
from callgym.formats.responses import chat_messages, function_tools, has_items
from tests.formats.logs import conversation

USER = {"role": "user", "content": [{"type": "input_text", "text": "Hi"}, {"type": "input_file", "file_id": "f"}]}


def call(id, name="get", arguments="{}"):
    return {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments}


def output(id, text):
    return {"type": "function_call_output", "call_id": id, "output": text}


def says(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def rollout(*items):
    return Rollout.from_messages(chat_messages(items), task_id="t")


def calls(*items):
    return [(each.turn, each.tool, each.arguments, each.result, each.ok) for each in rollout(USER, *items).calls]


def test_the_models_items_in_a_row_are_one_turn():
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]}
    made = rollout(USER, thought, says("Wait"), call("a"), call("b"), output("b", "2"), output("a", "1"), says("Done"))
    assert [each["content"] for each in made.messages] == ["Hi\n[input_file]", "Wait", "2", "1", "Done"]
    assert made.messages[1]["reasoning_content"] == "Hm"
    assert [(each.turn, each.result) for each in made.calls] == [(0, "1"), (0, "2")]


def test_a_result_finds_its_call_when_it_is_late_or_ids_repeat():
    late = calls(call("a"), call("b"), output("b", "2"), call("c"), output("a", "1"), output("c", "3"))
    assert [(turn, result) for turn, _, _, result, _ in late] == [(0, "1"), (0, "2"), (1, "3")]
    repeated = calls(call("a"), USER, call("a"), call("a"), output("a", "1"), output("a", "2"))
    assert [result for _, _, _, result, _ in repeated] == [None, "1", "2"]


def test_a_result_whose_call_is_in_an_earlier_request_is_context():
    made = rollout(output("x", [{"type": "input_text", "text": "7"}]), says("Seven"))
    assert made.messages[0] == {"role": "user", "content": "Result of an earlier call:\n7"} and not made.calls


def test_built_in_tools_are_calls():
    assert calls(
        {"type": "mcp_list_tools", "id": "l", "tools": []},
        {"type": "mcp_call", "id": "m", "name": "pay", "arguments": "{}", "error": "No funds", "output": None},
        {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}},
        {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "SELECT 1"},
        {"type": "apply_patch_call", "call_id": "p", "operation": {"path": "a"}},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "1"},
        {"type": "apply_patch_call_output", "call_id": "p", "status": "failed"},
    ) == [
        (0, "pay", "{}", "No funds", False),
        (1, "web_search", '{"action":{"query":"q"}}', "", True),
        (2, "sql", '{"input":"SELECT 1"}', "1", True),
        (2, "apply_patch", '{"operation":{"path":"a"}}', "", False),
    ]


def test_chat_messages_stay_as_they_are():
    assert rollout(*conversation()) == Rollout.from_messages(conversation(), task_id="t")
    assert chat_messages("Hi") == [{"role": "user", "content": "Hi"}]
    assert not has_items(conversation()) and has_items([call("a")]) and has_items([says("Hi")])
    with pytest.raises(CallgymError, match="a type or a role"):
        chat_messages([{"speaker": "me"}])


def test_tools_are_kept_only_if_all_are_functions():
    function = {"type": "function", "name": "get", "parameters": {"type": "object"}}
    assert function_tools([{"type": "namespace", "tools": [function]}])[0]["function"]["name"] == "get"
    assert function_tools([function, {"type": "mcp", "authorization": "sk-secret"}]) is None
