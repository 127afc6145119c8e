import json

import pytest
from openhands.sdk import Agent, Conversation
from openhands.sdk.llm import Message, MessageToolCall, TextContent
from openhands.sdk.testing import TestLLM as Scripted

from tests.formats.logs import read, saved
from tests.formats.producers.outputs import KEY, leaks


def reply(*calls):
    made = [MessageToolCall(id=id, name=name, arguments=text, origin="completion") for id, name, text in calls]
    return Message(role="assistant", content=[TextContent(text="On it.")], tool_calls=made)


REPLIES = [
    reply(("a", "think", '{"thought": "Hm."}'), ("b", "think", '{"thought": "Ah."}')),
    reply(("c", "no_such_tool", "{}")),
    reply(("d", "finish", '{"message": "Done."}')),
]


def play(folder, replies, **options):
    agent = Agent(llm=Scripted.from_messages(replies, api_key=KEY), tools=[])
    talk = Conversation(agent, workspace=folder / "work", persistence_dir=folder / "saved", visualizer=None, **options)
    talk.send_message("Think, then finish.")
    return talk


def test_a_saved_conversation_and_its_events_in_an_evaluation_are_read_alike(tmp_path):
    talk = play(tmp_path, REPLIES)
    talk.run()
    history = [json.loads(event.model_dump_json()) for event in talk.state.events]
    row = {"instance_id": "a", "test_result": {}, "history": history}
    [stored], [evaluated] = read(tmp_path / "saved", notes := []), read(saved(tmp_path / "output.jsonl", [row]))
    assert stored.messages == evaluated.messages and "Skipped" not in str(notes)
    calls = [(each.turn, each.tool, each.ok) for each in stored.calls]
    assert calls == [(0, "think", True), (0, "think", True), (1, "no_such_tool", False), (2, "finish", True)]
    assert (stored.stop, stored.policy) == ("completed", talk.agent.llm.model)


def test_running_out_of_steps_is_a_stop(tmp_path):
    play(tmp_path, REPLIES, max_iteration_per_run=1).run()
    [rollout] = read(tmp_path / "saved")
    assert (rollout.stop, len(rollout.calls)) == ("turn_cap", 2)


def test_a_crash_is_unscored(tmp_path):
    with pytest.raises(Exception, match="Bad key"):
        play(tmp_path, [REPLIES[0], RuntimeError(f"Bad key {KEY}")]).run()
    assert read(tmp_path / "saved")[0].stop == "error"
    assert not leaks(tmp_path / "saved")
