import json

import pytest

import callgym
from callgym.server import Server, Settings
from tests.sdk import running
from tests.server.own import counter

START = {"services": ["slack"]}


def test_an_agents_urls_lead_to_no_control_route(client):
    episode = client.start(suite="slack", task="train-0-0")
    root = episode["urls"]["slack"].removesuffix("/slack")
    key = root.rpartition("/")[2]
    assert episode["id"].removeprefix("ep_") not in str(episode["urls"])
    for method, target in (
        ("GET", root),
        ("GET", f"{root}/diff"),
        ("POST", f"{root}/finish"),
        ("GET", f"{root}/stripe/v1/customers"),
        ("POST", f"{root}/../../episodes"),
        ("GET", f"/episodes/{key}/diff"),
        ("POST", f"/episodes/ep_{key}/finish"),
        ("GET", f"/e/{episode['id']}/slack/api/auth.test"),
    ):
        assert client.send(method, target).status == 404, target
    assert client.send("GET", "/episodes").status == 405
    assert key not in str(client.finish(episode))


def test_a_token_guards_the_control_routes_and_agents_need_none():
    operator = {"Authorization": "Bearer s3cret", "Host": "gym.example:8700"}
    with running(token="s3cret") as client:
        episode = client.send("POST", "/episodes", START, operator).json
        url = episode["urls"]["slack"].removeprefix("http://gym.example:8700")
        assert client.send("POST", f"{url}/api/auth.test").json["ok"]
        assert client.send("GET", "/health", headers={}).status == 200
        for given in ("", "Bearer", "Bearer s3cre", "Basic s3cret", "Bearer s3cr\xe9t"):
            for method, route in (
                ("POST", "/episodes"),
                ("POST", f"/episodes/{episode['id']}/finish"),
                ("GET", "/tasks"),
            ):
                assert client.send(method, route, START, {"Authorization": given}).status == 401


def test_with_no_token_given_the_server_makes_one_and_an_agent_can_start_no_twin(client):
    episode = client.start(suite="slack", task="train-0-0")
    origin, _, rest = episode["urls"]["slack"].partition("/e/")
    assert client.token not in json.dumps(episode)
    for credential in ({}, {"Authorization": "Bearer any"}, {"Authorization": f"Bearer {rest.partition('/')[0]}"}):
        answers = [
            client.send(method, origin + route, {"suite": "slack", "task": "train-0-0"}, credential)
            for method, route in (
                ("POST", "/episodes"),
                ("GET", "/tasks?suite=slack"),
                ("POST", f"/episodes/{episode['id']}/finish"),
                ("POST", "/episodes/ep_none/finish"),
                ("GET", "/nothing"),
            )
        ]
        assert {(each.status, each.body) for each in answers} == {(401, answers[0].body)}
        assert client.send("GET", "/health", headers=credential).json == {"status": "ok"}
    with Server(Settings()).in_background() as other:
        assert other.token != client.token


def test_an_agent_is_not_told_why_its_episode_ended():
    with running(services=[counter(lambda: {}["a secret"])]) as client:
        episode = client.start(services=["counter", "slack"])
        answers = [client.call_over_mcp(episode, "count", {}) for _ in range(2)]
        answers.append(client.send("GET", episode["urls"]["slack"] + "/api/auth.test"))
        assert [each.status for each in answers] == [200, 200, 409]
        assert not any(b"secret" in each.body for each in answers)
        assert "a secret" in client.finish(episode)["error"]


def test_a_new_file_of_rollouts_is_for_its_owner_alone(tmp_path):
    with running(out=tmp_path / "served.jsonl") as client:
        client.finish(client.start(suite="slack", task="train-0-0"))
    assert next(iter(callgym.read(tmp_path / "served.jsonl"))).reference
    assert (tmp_path / "served.jsonl").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("origin", "status"), [("http://localhost:6274", 200), ("https://page.example", 403), ("null", 403)]
)
def test_a_web_page_on_another_host_is_refused(client, sandbox, origin, status):
    assert client.send("POST", sandbox["urls"]["slack"] + "/api/auth.test", headers={"Origin": origin}).status == status


def test_an_agent_in_a_container_may_call_the_host_by_another_name(client, sandbox):
    headers = {"Authorization": "Bearer any", "Host": "host.docker.internal:8700"}
    user = client.send("GET", sandbox["urls"]["github"] + "/user", headers=headers).json
    assert user["url"].startswith("http://host.docker.internal:8700/e/")
