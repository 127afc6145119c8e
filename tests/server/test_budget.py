import pytest

from tests.sdk import running
from tests.server.test_mcp_endpoint import talk
from tests.shop import shop, shop_suite


@pytest.fixture(scope="module")
def client():
    with running(suites=[shop_suite()], max_tools=5) as client:
        yield client


def names(episode):
    return [tool["function"]["name"] for tool in episode["tools"]]


def test_a_request_takes_the_servers_budget_or_states_its_own(client):
    stated = ({}, {"max_tools": 6}, {"max_tools": None}, {"max_tools": None, "tool_search": True})
    assert [len(client.start(suite="shop", task="cancel", **each)["tools"]) for each in stated] == [5, 6, 8, 4]
    for body in ({"max_tools": 4}, {"max_tools": 0}, {"tool_search": "yes"}):
        refused = client.send("POST", "/episodes", {"suite": "shop", "task": "cancel", **body})
        assert refused.status == 400 and next(iter(body)).encode() in refused.body


@pytest.mark.parametrize("body", [{"suite": "shop"}, {"services": ["shop"], "max_tools": 1, "tool_search": True}])
def test_a_sandbox_offers_every_tool(client, body):
    episode = client.start(**body)
    over_mcp = talk(episode["urls"]["mcp"], lambda session: session.list_tools()).tools
    assert names(episode) == [tool.name for tool in over_mcp] == list(shop.operations)


def test_an_mcp_client_searches_and_calls(client):
    episode = client.start(suite="shop", task="onboard", max_tools=None, tool_search=True)

    async def solve(session):
        found = await session.call_tool("search_tools", {"query": "add a customer"})
        await session.call_tool("call_tool", {"name": "create_customer", "arguments": {"email": "cy@example.com"}})
        return (await session.list_tools()).tools, found.content[0].text

    tools, found = talk(episode["urls"]["mcp"], solve)
    assert [tool.name for tool in tools] == ["search_tools", "call_tool"] and "create_customer" in found
    rollout = client.finish(episode)
    assert [(call["tool"], call["ok"]) for call in rollout["calls"]] == [
        ("search_tools", True),
        ("create_customer", True),
    ]
    assert rollout["tool_budget"] == {"tool_search": True}
