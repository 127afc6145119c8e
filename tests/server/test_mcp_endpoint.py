import asyncio

import mcp
import pytest

import callgym
from tests.composed import task_with
from tests.server.desk import cancellation


def talk(url, conversation, **options):
    async def connected():
        async with mcp.Client(url, **options) as session:
            return await conversation(session)

    return asyncio.run(connected())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_mcp_client_solves_a_task(client, mode):
    suite, task = task_with("workflows", "act:file_thread_as_issue")
    calls = suite.solution(task).steps[:-1]
    calls = [*calls, callgym.Do("final_report", {"outcome": "done"})]
    episode = client.start(suite="workflows", task=task.id)

    async def solve(session):
        return (await session.list_tools()).tools, [await session.call_tool(c.tool, c.arguments) for c in calls]

    tools, results = talk(episode["urls"]["mcp"], solve, mode=mode)
    assert [{"name": t.name, "description": t.description, "parameters": t.input_schema} for t in tools] == [
        each["function"] for each in episode["tools"]
    ]
    rollout = client.finish(episode)
    assert rollout["success"] is True
    assert [(each.is_error, each.content[0].text) for each in results] == [
        (False, c["result"]) for c in rollout["calls"]
    ]


@pytest.mark.parametrize("asks", [True, False])
def test_the_mcp_client_asks_for_a_yes_and_reports(client, asks):
    episode, reads, write, report = cancellation(client)
    calls = [*reads, *[{"name": "request_approval", "arguments": {"calls": [write]}}] * asks, write]
    calls.append({"name": "final_report", "arguments": report})

    async def make(session):
        return [(await session.call_tool(**call)).is_error for call in calls]

    assert not any(talk(episode["urls"]["mcp"], make))
    assert client.finish(episode)["success"] is asks


def test_mistakes_and_faults_are_results_that_the_model_sees_and_are_logged(client):
    episode = client.start(services=["stripe"], faults=[{"kind": "rate_limit", "call": 4}])
    other = client.start(services=["stripe"])
    calls = [
        ("no_such_tool", {}),
        ("stripe_get_customer", {}),
        ("stripe_get_customer", {"customer": "cus_none"}),
        ("stripe_create_customer", None),
        ("stripe_create_customer", None),
    ]

    async def make(session):
        return [(await session.call_tool(*call)).is_error for call in calls]

    assert talk(episode["urls"]["mcp"], make) == [True, True, True, True, False]
    failures = [call.get("failure") for call in client.finish(episode)["calls"]]
    assert failures == ["unknown_tool", "schema", "rejected", "fault", None]
    assert client.finish(other)["calls"] == []
    late = talk(episode["urls"]["mcp"], lambda session: session.call_tool("stripe_list_customers"))
    assert (late.is_error, "has ended" in late.content[0].text) == (True, True)
