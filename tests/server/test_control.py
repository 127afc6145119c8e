import json

import pytest

import callgym
from callgym.runner import Scripted, play
from tests.sdk import running

FORM = {"Authorization": "Bearer sk_test", "Content-Type": "application/x-www-form-urlencoded"}
OWN_SUITE = """
name: chores
services: [stripe]
tasks:
  - id: add
    instruction: Add Ada as a customer.
    reference:
      - {call: stripe_create_customer, arguments: {name: Ada}}
"""


def calling(tool, **arguments):
    return {"role": "assistant", "tool_calls": [{"function": {"name": tool, "arguments": json.dumps(arguments)}}]}


def step(client, episode, message):
    return client.post(f"/episodes/{episode['id']}/step", **message)


def names(client, episode):
    return [each["name"] for each in client.send("GET", episode["urls"]["stripe"] + "/v1/customers").json["data"]]


def add(client, episode, name):
    return client.send("POST", episode["urls"]["stripe"] + "/v1/customers", f"name={name}", FORM)


def test_an_episode_over_http_gives_the_rollout_of_one_in_process(client):
    suite = callgym.load("retail")
    task, here = suite.tasks[0], suite.start(suite.tasks[0].id, seed=4)
    there = client.start(suite="retail", task=task.id, seed=4)
    assert (there["messages"], there["tools"]) == (here.messages, here.tools)
    assert list(there["urls"]) == ["user", "mcp"]
    played = play(suite.start(task.id, seed=4), Scripted(rate=0))
    for message in (each for each in played.messages if each["role"] == "assistant"):
        expected, answer = here.step(message), step(client, there, message)
        assert (answer["messages"], answer["done"]) == (expected.messages, expected.done)
    rollout = client.finish(there)
    assert rollout["success"] is True
    assert rollout == json.loads(here.finish().to_json()) | {"id": there["id"]}


def test_a_call_written_between_tags_is_run(client, sandbox):
    call = json.dumps({"name": "stripe_create_customer", "arguments": {"name": "Ada"}})
    answer = step(client, sandbox, {"content": f"One moment.\n<tool_call>\n{call}\n</tool_call>"})
    assert ([each["ok"] for each in answer["results"]], answer["done"]) == ([True], False)
    assert names(client, sandbox) == ["Ada"]


def test_a_fork_goes_on_from_here_and_a_reset_from_the_start(client, sandbox):
    add(client, sandbox, "before")
    fork, reset = (client.post(f"/episodes/{sandbox['id']}/{how}") for how in ("fork", "reset"))
    add(client, fork, "fork")
    add(client, sandbox, "after")
    assert [names(client, each) for each in (sandbox, fork, reset)] == [["after", "before"], ["fork", "before"], []]
    diff = client.send("GET", f"/episodes/{fork['id']}/diff").json
    assert [(each["kind"], each["after"]["name"]) for each in diff] == [("added", "before"), ("added", "fork")]


def test_a_finished_episode_refuses_calls_but_can_be_read_and_reset(client, sandbox):
    add(client, sandbox, "Ada")
    rollout = client.finish(sandbox, closing="Done.", group="g", step=7, policy="mine")
    assert [(each["tool"], each["via"]) for each in rollout["calls"]] == [("stripe_create_customer", "http")]
    assert [rollout[key] for key in ("success", "group", "step", "policy")] == [None, "g", 7, "mine"]
    at = f"/episodes/{sandbox['id']}"
    assert add(client, sandbox, "late").status == 409
    assert [client.send("POST", f"{at}/{how}").status for how in ("fork", "reset")] == [409, 200]
    assert len(client.send("GET", f"{at}/diff").json) == 1


def test_a_deleted_episode_is_gone_for_the_trainer_and_the_agent(client, sandbox):
    assert [client.send("DELETE", f"/episodes/{sandbox['id']}").status for _ in range(2)] == [200, 404]
    assert add(client, sandbox, "Ada").status == 404


def test_the_turn_cap_holds_over_http(client):
    episode = client.start(services=["stripe"], max_turns=2)
    assert [add(client, episode, "Ada").status for _ in range(3)] == [200, 200, 409]
    assert client.finish(episode)["stop"] == "turn_cap"


def test_the_trainer_can_play_the_user(data):
    with running(data=data) as own:
        episode = own.start(suite="tau2/retail", task=0)
        at = f"/episodes/{episode['id']}"
        brief = own.send("GET", at).json["user_brief"]
        assert "Yusuf Rossi" in brief
        assert "Yusuf Rossi" not in json.dumps(episode)
        assert list(episode["urls"]) == ["mcp"]
        assert own.send("POST", episode["urls"]["mcp"].replace("/mcp", "/user/final_report"), {}).status == 404
        own.post(f"{at}/tell", text="Hello")
        assert own.send("GET", at).json["messages"][-1] == {"role": "user", "content": "Hello"}


def test_tasks_are_listed_by_split(client):
    tasks = client.send("GET", "/tasks?suite=retail&split=test&level=1").json["tasks"]
    assert [each["id"] for each in tasks] == [each.id for each in callgym.load("retail", split="test", level=1).tasks]
    assert client.start(suite="retail", task=tasks[0]["id"])["tools"]


def test_only_the_operator_can_name_a_file(tmp_path, client):
    path = tmp_path / "own.yaml"
    path.write_text(OWN_SUITE)
    faults = tmp_path / "faults.yaml"
    faults.write_text("- {kind: outage, call: 1}")
    for body in (
        {"suite": str(path), "task": "add"},
        {"suite": "tests.shop:suite"},
        {"services": ["tests.shop:service"]},
        {"services": ["stripe"], "faults": str(faults)},
    ):
        answer = client.send("POST", "/episodes", body)
        assert (answer.status, "This server has no" in answer.json["message"]) == (400, True)
    with running(suites=[str(path)], faults=faults) as own:
        episode = own.start(suite="chores", task="add")
        assert [add(own, episode, "Ada").status for _ in range(2)] == [503, 200]
        assert own.finish(episode)["success"] is True
        assert add(own, own.start(suite="chores", task="add", faults="none"), "Ada").status == 200


def test_an_added_service_is_a_sandbox_by_either_name():
    service = callgym.Service("notes")

    @service.read
    def ping(world):
        """Answer."""
        return "pong"

    with running(services=[service]) as own:
        for body in ({"suite": "notes"}, {"services": ["notes", "slack"]}):
            assert step(own, own.start(**body), calling("ping"))["messages"][0]["content"] == "pong"


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("/episodes", b"{", 400, "not valid JSON"),
        ("/episodes", b'{"suite": "\xff"}', 400, "not valid JSON"),
        ("/episodes", b"[]", 400, "Expected `object`"),
        ("/episodes", b"", 400, "Give either"),
        ("/episodes", b"[" * 100_000, 400, "nested"),
        ("/episodes", {"suit": "slack"}, 400, "Did you mean 'suite'"),
        ("/episodes", {"suite": "slak"}, 400, "Did you mean 'slack'"),
        ("/episodes", {"suite": "slack", "task": "nope"}, 400, "no task 'nope'"),
        ("/episodes", {"suite": "slack", "services": ["slack"]}, 400, "Give either"),
        ("/episodes", {"suite": "tau2/retail", "task": "0"}, 400, "CALLGYM_DATA"),
        ("/episodes", {"services": []}, 400, "length >= 1"),
        ("/episodes", {"services": ["retail", "airline"]}, 400, "two tools"),
        ("/episodes", {"services": ["slack"], "seed": 2**70}, 400, "seed"),
        ("/episodes", {"services": ["slack"], "faults": [{"kind": "outage"}]}, 400, "exactly one of"),
        ("/episodes", {"services": ["slack"], "faults": [{"kind": "outage", "call": 1}] * 101}, 400, "at most 100"),
        ("/episodes/ID/step", {"tool": "slack_auth_test"}, 400, "assistant message"),
        ("/episodes/ID/step", {"role": "user", "content": "Hi"}, 400, "assistant message"),
        ("/episodes/ID/step", {"tool_calls": [1]}, 400, "list of objects"),
        ("/episodes/ID/step", {"tool_calls": [{}] * 500_001}, 413, "commas and brackets"),
        ("/episodes/ID/finish", {"\ud800": 1}, 400, "surrogate"),
        ("/episodes/ID/finish", {"stop": "bored"}, 400, "bored"),
        ("/episodes/ID/finish", {"report": {"outcome": "done"}}, 400, "takes no report"),
        ("/episodes/ID/diff", b"", 405, "GET"),
        ("/episodes/ID/undo", b"", 404, "no route"),
        ("/episodes/other/step", {"content": "Hi"}, 404, "no such episode"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_refused_with_its_cause_and_changes_nothing(client, sandbox, route, body, status, cause):
    answer = client.send("POST", route.replace("ID", sandbox["id"]), body)
    assert answer.status == status
    assert cause in answer.json["error"]["message"]
    assert client.finish(sandbox)["messages"] == []


def test_arguments_past_the_limits_are_the_agents_mistake(client, sandbox):
    deep = json.loads("[" * 70 + "]" * 70)
    for arguments in ({"name": "x" * 1_000_001}, {"metadata": deep}):
        message = {"tool_calls": [{"function": {"name": "stripe_create_customer", "arguments": arguments}}]}
        assert step(client, sandbox, {"message": message})["results"][0]["failure"] == "format"
