import json

from tests.formats.logs import call, conversation, read, saved
from tests.formats.producers.outputs import KEY, counts, leaks


def action(id, kind, source="agent", metadata=None, **args):
    return {"id": id, "source": source, "action": kind, "args": args, "tool_call_metadata": metadata}


def seen(cause, kind, content, **extras):
    return {"source": "agent", "cause": cause, "observation": kind, "content": content, "extras": extras}


def reply(id, *ids):
    message = {"content": "Looking.", "tool_calls": [call(each, "execute_bash", command="ls") for each in ids]}
    response = {"id": "r", "model": "m", "choices": [{"message": message}], "usage": {"completion_tokens": 8}}
    return {"tool_call_id": id, "model_response": response}


def event(id, kind, **fields):
    return {"id": id, "timestamp": "2026-01-01", "source": "agent", "kind": kind, **fields}


ASK = action(0, "message", "user", content="Fix it.")
EVENTS = [ASK, action(1, "run", command="ls", thought="Look."), seen(1, "run", "a.py", exit_code=0)]


def instance(id, **fields):
    llm = {"model": "m", "api_key": KEY, "temperature": 0.0}
    return {"instance_id": id, "test_result": {}, "metadata": {"llm_config": llm}, "history": EVENTS, **fields}


def test_the_calls_of_one_reply_are_one_turn_even_if_ids_repeat(tmp_path):
    events = [
        ASK,
        action(1, "run", metadata=reply("a", "a", "b")),
        seen(1, "run", "Error log is empty", metadata={"exit_code": 0}),
        action(2, "run", metadata=reply("b", "a", "b")),
        seen(2, "run", "No such file", metadata={"exit_code": 2}),
        action(3, "run", "user", command="pwd"),
        seen(3, "run", "/", exit_code=0),
        action(4, "run", metadata=reply("a", "a")),
        seen(4, "error", "Not allowed"),
        seen(None, "error", f"AuthenticationError: {KEY}"),
        seen(None, "agent_state_changed", "", agent_state="error", reason=KEY),
    ]
    path = saved(tmp_path / "log.json", json.dumps({"trajectory": events}))
    [rollout] = read(path)
    assert [(each.turn, each.ok) for each in rollout.calls] == [(0, True), (0, False), (1, False)]
    assert ([each.tokens for each in rollout.turns], rollout.policy, rollout.stop) == ([8, 8], "m", "error")
    assert not leaks(path)


def test_each_way_of_saving_events_gives_the_same_conversation(tmp_path):
    for number, each in enumerate([*EVENTS, *[seen(None, "null", "")] * 9]):
        saved(tmp_path / "session" / "events" / f"{number}.json", json.dumps(each))
    saved(tmp_path / "session" / "event_cache" / "0-25.json", json.dumps(EVENTS))
    saved(tmp_path / "lists.jsonl", [EVENTS, EVENTS])
    saved(tmp_path / "lines.jsonl", EVENTS)
    saved(tmp_path / "pairs.jsonl", [instance("a", history=[[ASK, seen(0, "null", "")], EVENTS[1:]])])
    first, *others = read(tmp_path)
    assert [(each.tool, each.arguments, each.result) for each in first.calls] == [("run", '{"command":"ls"}', "a.py")]
    assert [each.messages for each in others] == [first.messages] * 4


def test_an_evaluation_has_verdicts_limits_and_crashes(tmp_path):
    rows = [
        instance("a", report={"resolved": True}),
        instance("b", test_result={"report": {"resolved": False}}, error="Agent reached maximum iteration."),
        instance("c", report={"resolved": False}, error="AgentStuckInLoopError: Agent got stuck in a loop"),
        instance("d", report={"resolved": False}, error=f"Bad key {KEY}", history=None),
        instance("e", report={"resolved": False, "error_eval": True}),
        instance("f", history=[{"odd": 1}]),
    ]
    path = saved(tmp_path / "output.jsonl", rows)
    rollouts = read(path, notes := [])
    found = [(each.success, each.stop) for each in rollouts]
    assert found == [(True, None), (False, "turn_cap"), (False, "agent_error"), (None, "error"), (None, None)]
    assert "line 6" in notes[0] and not leaks(path)


def test_an_evaluations_folder_counts_each_instance_once_with_the_report_beside_it(tmp_path):
    saved(tmp_path / "output.jsonl", map(instance, "abcd"))
    attempt = saved(tmp_path / "output.critic_attempt_1.jsonl", map(instance, "abcd"))
    saved(tmp_path / "llm_completions" / "a" / "1.json", [{"messages": conversation()}])
    report = {"resolved_ids": ["a"], "unresolved_ids": ["b"], "empty_patch_ids": ["c"], "error_ids": ["d"]}
    saved(tmp_path / "output.report.json", [report])
    assert [each.success for each in read(tmp_path)] == [True, False, False, None]
    assert counts(read(attempt)) == (4, 4, 4, 0)


def test_the_sdks_older_fields_and_a_branch_that_was_left(tmp_path):
    def run(id, **fields):
        made = {"tool_name": "bash", "tool_call_id": id, "tool_call": call(id, "bash", command=id)}
        return event(id, "ActionEvent", llm_response_id=id, thought=[], **made, **fields)

    tools = [{"type": "function", "function": {"name": "bash"}}]
    events = [
        event("s", "SystemPromptEvent", system_prompt={"type": "text", "text": "Work."}, tools=tools),
        run("left"),
        run("a", parent_id="s"),
        event("o", "ObservationEvent", tool_call_id="a", observation={"output": "No.", "exit_code": 1}),
        run("b"),
        event("u", "UserRejectObservation", tool_call_id="b", rejection_reason="Too risky."),
        event("x", "ACPToolCallEvent", tool_call_id="c", title="Read", status="pending"),
        event("y", "ACPToolCallEvent", tool_call_id="c", title="Read", status="completed", raw_output="Yes."),
    ]
    [rollout] = read(saved(tmp_path / "log.json", json.dumps(events)))
    assert [(each.result, each.ok) for each in rollout.calls] == [("No.", False), ("Too risky.", False), ("Yes.", True)]
    assert rollout.tools[0]["function"]["name"] == "bash"


def test_chat_messages_exported_with_the_same_keys_stay_chat(tmp_path):
    exported = {"instance_id": "a", "test_result": {}, "metadata": {}, "error": None, "trajectory": conversation()}
    assert counts(read(saved(tmp_path / "log.jsonl", [exported]))) == (1, 1, 2, 0)
