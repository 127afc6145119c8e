"""The client against llama.cpp itself. The model is too small to call a tool unless it has just seen that done."""

from itertools import pairwise
from typing import Literal

import pytest

import callgym
from callgym import Do, Task
from callgym.runner import Endpoint, SettingError, play

ROOMS = ("hall", "attic", "kitchen")
APIS = pytest.mark.parametrize("api", ["chat", "responses"])

service = callgym.Service("home")
lamps = service.collection("lamps")


@service.write
def switch_on(world, room: Literal["hall", "attic", "kitchen"]):
    """Switch on a room's lamp."""
    world[lamps].update(room, on=True)
    return "ok"


def suite(policy="Use the tool."):
    task = Task("lamps", "Switch on the hall.", reference=[Do("switch_on", {"room": room}) for room in ROOMS])
    records = {"lamps": [{"id": room, "on": False} for room in ROOMS]}
    return callgym.Suite("home", service, [task], records=records, policy=policy)


def shown_how(*slips):
    episode = suite().start("lamps", max_turns=8)
    for slip in slips:
        episode.call(*slip)
    for room, next_room in pairwise(ROOMS):
        episode.call("switch_on", {"room": room})
        episode.step("Done.")
        episode.tell(f"Switch on the {next_room}.")
    return episode


def model(url, api="chat", max_tokens=40):
    return Endpoint("smollm2", base_url=url, api=api, temperature=0, max_tokens=max_tokens, retries=0)


@APIS
def test_a_call_that_the_server_parsed_is_run_and_sent_back(llama, api):
    rollout = play(shown_how(), model(llama, api))
    assert rollout.success, (rollout.explain(), rollout.messages)
    made, closing = (rollout.messages[turn.message] for turn in rollout.turns[4:])
    assert rollout.calls[2].changes[0].id == "kitchen" and not made["content"]
    assert "tool_calls" not in closing and all(turn.tokens for turn in rollout.turns[4:])


@APIS
def test_a_history_with_a_broken_call_is_taken(llama, api):
    rollout = play(shown_how(("functions.switch_on", '{"room": ')), model(llama, api))
    assert rollout.error is None and rollout.stop_detail is None and rollout.turns[5].tokens


@APIS
def test_running_out_of_tokens_is_the_agents_failure(llama, api):
    [rollout] = callgym.run(suite(), model(llama, api, max_tokens=2))
    assert (rollout.success, rollout.stop) == (False, "length")


@APIS
def test_a_full_context_fails_the_agent_unless_the_first_prompt_fills_it(llama, api):
    episode = shown_how()
    episode.step("Well, " * 1000)
    episode.tell("Go on.")
    rollout = play(episode, model(llama, api))
    assert (rollout.success, rollout.stop) == (False, "length") and "context size" in rollout.stop_detail
    with pytest.raises(SettingError, match="exceeds the available context size"):
        callgym.run(suite("Well, " * 1000), model(llama, api))


def test_a_wrong_address_stops_the_run(llama):
    with pytest.raises(SettingError, match="404"):
        callgym.run(suite(), model(f"{llama}/wrong"))
