import json

import pytest
from openai.types.chat import ChatCompletionMessage

import callgym
from callgym import CallgymError, Rollout
from callgym.chat.results import failure_sign
from callgym.chat.transcript import looks_like_write, normalised
from tests.chat.spellings import RESULTS
from tests.formats.logs import call

ASK = {"role": "user", "content": "Cancel A1."}
DONE = {"role": "assistant", "content": "Done."}
ARGUMENTS = {"id": "A1"}
TAGGED = '<tool_call>\n{"name": "cancel", "arguments": {"id": "A1"}}\n</tool_call>'


def calls(*messages):
    return Rollout.from_messages(messages, task_id="t").calls


def assistant(content=None, **fields):
    return {"role": "assistant", "content": content, **fields}


def tool(content, **fields):
    return {"role": "tool", "content": content, **fields}


DIALECTS = {
    "openai": [assistant(tool_calls=[call("x", "cancel", id="A1")]), tool("ok", tool_call_id="x")],
    "sdk object": [
        ChatCompletionMessage(role="assistant", tool_calls=[call("x", "cancel", id="A1")]),
        tool([{"type": "text", "text": "ok"}], tool_call_id="x"),
    ],
    "flat, with no ids": [assistant("", tool_calls=[{"name": "cancel", "arguments": ARGUMENTS}]), tool("ok")],
    "each call as JSON text": [assistant(tool_calls=[json.dumps(call("x", "cancel", id="A1"))]), tool("ok")],
    "all calls as JSON text": [assistant(tool_calls=json.dumps([call("x", "cancel", id="A1")])), tool("ok")],
    "legacy": [
        assistant(function_call={"name": "cancel", "arguments": '{"id": "A1"}'}),
        {"role": "function", "name": "cancel", "content": "ok"},
    ],
    "anthropic": [
        assistant(
            [
                {"type": "thinking", "thinking": "Hm.", "signature": "s"},
                {"type": "tool_use", "id": "x", "name": "cancel", "input": ARGUMENTS},
            ]
        ),
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "x", "content": "ok"}]},
    ],
    "tagged": [assistant(TAGGED), {"role": "user", "content": "<tool_response>\nok\n</tool_response>"}],
    "tagged, beside a null tool_calls": [assistant(TAGGED, tool_calls=None), tool("ok")],
    "tagged, and run from inside a thought": [assistant(f"<think>{TAGGED}</think>"), tool("ok")],
    "tagged, after a draft": [assistant(f"<think>{TAGGED}</think>{TAGGED}"), tool("ok")],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_call(dialect):
    rollout = Rollout.from_messages([ASK, *DIALECTS[dialect], DONE], task_id="t")
    [made] = rollout.calls
    assert (made.turn, made.tool, made.result, made.ok) == (0, "cancel", "ok", True)
    assert json.loads(made.arguments) == ARGUMENTS
    assert [message["role"] for message in rollout.messages] == ["user", "assistant", "tool", "assistant"]
    assert normalised(rollout.messages) == rollout.messages


@pytest.mark.parametrize(
    "message",
    [
        assistant('<|tool_call_start|>[cancel(id="A1")]<|tool_call_end|>'),
        assistant('<function_calls><invoke name="cancel"></invoke></function_calls>'),
        assistant('Thought: cancel it.\nAction: cancel\nAction Input: {"id": "A1"}'),
        assistant('{"tool": "cancel", "args": {"id": "A1"}}'),
        assistant('cancel(id="A1")'),
        assistant([{"functionCall": {"name": "cancel", "args": {}}}]),
        assistant([{"toolUse": {"name": "cancel", "input": {}}}]),
        assistant(toolCalls=[{"name": "cancel"}]),
        assistant(tool_calls=[{"toolName": "cancel"}]),
        {"role": "model", "parts": [{"functionCall": {"name": "cancel"}}]},
        {"type": "function_call", "name": "cancel", "arguments": "{}"},
        tool("a result of a call that nobody recognised"),
    ],
    ids=lambda message: str(message)[:70],
)
def test_an_unknown_dialect_is_refused(message):
    with pytest.raises(CallgymError, match="Calls are read from"):
        calls(ASK, message)


@pytest.mark.parametrize("markup", RESULTS)
@pytest.mark.parametrize("role", ["user", "tool", "ipython", "observation"])
def test_results_are_read_from_each_dialects_markup(markup, role):
    both = "".join(RESULTS[markup].replace("TEXT", text) for text in ("ok", "Error: no"))
    made = calls(ASK, assistant(TAGGED * 2), {"role": role, "content": both})
    assert [(each.result, each.ok) for each in made] == [("ok", True), ("Error: no", False)]


def test_a_call_that_the_server_left_as_text_was_never_made():
    assert calls(ASK, assistant(TAGGED, tool_calls=None), ASK) == []


@pytest.mark.parametrize("function", [{"name": None, "arguments": "{}"}, {"arguments": "{}"}, {"name": 7}, {}])
def test_a_call_with_no_name_is_the_agents_mistake(function):
    [made] = calls(ASK, assistant(tool_calls=[{"id": "x", "function": function}]), tool("ok"))
    assert (made.tool, made.ok, made.failure) == ("", False, "format")


def test_parallel_results_pair_by_id_and_repeated_ids_by_order():
    made = calls(
        assistant(tool_calls=[call("1", "a"), call("2", "b")]),
        tool("for b", tool_call_id="2"),
        tool("for a", tool_call_id="1"),
        assistant(tool_calls=[call("1", "c"), call("1", "d"), call("3", "e")]),
        tool("for c", tool_call_id="1"),
        tool("for d", tool_call_id="1"),
    )
    assert [each.result for each in made] == ["for a", "for b", "for c", "for d", None]
    assert made[-1].ok is None


def test_a_broken_tagged_call_is_malformed_and_takes_no_other_calls_result():
    broken, sound = calls(assistant('<tool_call>{"name": "get", "arguments": {</tool_call>' + TAGGED), tool("ok"))
    assert (broken.tool, broken.failure, broken.result) == ("get", "format", None)
    assert (sound.ok, sound.result) == (True, "ok")


@pytest.mark.parametrize(("text", "flag"), [("no such order", True), ("Error: none", False)])
def test_the_logs_error_flag_overrules_the_text(text, flag):
    [made] = calls(assistant(tool_calls=[call("1", "a")]), tool(text, is_error=flag))
    assert made.ok is not flag


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Error: no such user", True),
        ("KeyError: 'id'", True),
        ("{'error': '404 no order'}", True),
        ('{"ok": false, "error": "channel_not_found"}', True),
        ('{"data": null, "errors": [{"message": "no"}]}', True),
        ('{"error": {"message": "No such cust...(truncated)...', True),
        ('{"error": null, "id": 1}', False),
        ("{'error': None, 'id': 1}", False),
        ("{'job': {'error': 'disk full'}}", False),
        ('{"id": "ch_1", "status": "failed"}', False),
        ("An error occurred while running the tool. Please try again.", True),
        ("API request failed: Failed to execute action: order_not_found", True),
        ("Code execution failed at line 'x' due to: NameError", True),
        ("Tool 'find' timed out after 5 seconds.", True),
        ("Tool execution was not approved.", True),
        ("MCP error -32602: Invalid params", True),
        ("1 validation error for find", True),
        ("Input validation error: 'id' is a required property", True),
        ("404 Client Error: Not Found for url", True),
        ("requests.exceptions.HTTPError: 500", True),
        ('"Error: no such user"', True),
        ('{"output": "Error executing tool \'find\': no id"}', True),
        ("Failed to cancel A1", True),
        ('{"message":"Not Found","documentation_url":"https://docs.github.com/rest","status":"404"}', True),
        ('"{\\"error\\": \\"no order\\"}"', True),
        ("ValueError('no order')", True),
        ("Could not connect to the server.\n", True),
        ("Failed to bind port 80, retrying\nListening on port 8080", False),
        ("Could not log in after a reset (#12)\nSlow search (#13)", False),
        ("404 Not Found\nThe page that we show for a dead link.", False),
        ("Can't Help Falling in Love", False),
        ("Error handling in Python", False),
        ('console.error("no order")', False),
        ('{"result": "Failed to qualify", "team": "Italy"}', False),
        ('{"type": "error", "status": "resolved", "title": "Crash on start"}', False),
        ("Failed: 0, passed: 12", False),
        ("Payment failed on 3 May", False),
        ("Speed test failed: no connection", False),
        ("Could not find any flights", False),
        ("Query error rate is 2%", False),
        ("404 Main Street", False),
        ("Errors found: 0", False),
        ("", False),
    ],
)
def test_failure_is_read_from_inside_a_result(result, failed):
    assert bool(failure_sign(result)) is failed


@pytest.mark.slow
@pytest.mark.parametrize("name", ["github", "box", "stripe", "slack", "linear", "calendar"])
@pytest.mark.parametrize("compact", [False, True])
def test_a_simulators_failures_are_told_from_its_text_alone(name, compact):
    suite = callgym.load(name)
    results = []
    for task in suite.tasks[:: len(suite.tasks) // 5]:
        episode = suite.start(task, compact=compact)
        for step in episode.solution.calls:
            unknown = {key: "zz9" if isinstance(value, str) else value for key, value in step.arguments.items()}
            results += [episode.fork().call(step.tool, wrong) for wrong in (unknown, {"zz": 1}, "{")]
            results.append(episode.call(step.tool, step.arguments))
    assert {result.ok for result in results} == {True, False}
    for result in results:
        # TRL shows the model `str` of what a tool returns.
        for text in (result.text, str(json.loads(result.text)) if result.text.startswith("{") else result.text):
            assert (failure_sign(text) is None) is result.ok, text


def test_the_first_verb_of_a_name_decides_whether_it_writes():
    assert not any(map(looks_like_write, ["get_order", "slack.listChannels", "search_book", "GET /v1/refund"]))
    assert all(map(looks_like_write, ["cancel_order", "chat.postMessage", "add_to_list", "forget", "frobnicate"]))


def test_a_broken_call_that_the_server_left_as_text_is_malformed():
    [made] = calls(ASK, assistant(TAGGED.replace("arguments", "parameters"), tool_calls=None))
    assert (made.tool, made.failure) == ("cancel", "format")


@pytest.mark.parametrize(
    "text", [f"{TAGGED}\n{TAGGED[:-20]}", "<tool_call>\ncancel(id='A1')\n</tool_call>", "Sure. <tool_call> cancel(1)"]
)
def test_any_broken_call_that_the_server_left_as_text_is_kept_and_no_valid_one(text):
    assert [made.failure for made in calls(ASK, assistant(text, tool_calls=None))] == ["format"]


def test_a_refusal_is_what_the_turn_said():
    made = Rollout.from_messages([{"role": "assistant", "content": None, "refusal": "I cannot."}], task_id="t")
    assert made.messages == [{"role": "assistant", "content": "I cannot."}]
