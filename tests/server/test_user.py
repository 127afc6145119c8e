"""An agent that writes code asks for a yes, and reports, at `urls["user"]`."""

import pytest

from tests.server.desk import cancellation


def by_name(client, episode, tool, arguments):
    return client.send("POST", episode["urls"]["user"], {"name": tool, "arguments": arguments})


def by_path(client, episode, tool, arguments):
    return client.send("POST", f"{episode['urls']['user']}/{tool}", arguments)


def worked(client, post=by_name):
    """An episode with all done but the report, and the right report. With no `post`, the user is not asked."""
    episode, reads, write, report = cancellation(client)
    client.post(f"/episodes/{episode['id']}/step", tool_calls=reads)
    if post:
        assert post(client, episode, "request_approval", {"calls": [write]}).json["approved"] is True
    assert client.post(f"/episodes/{episode['id']}/step", tool_calls=[write])["results"][0]["ok"]
    return episode, report


@pytest.mark.parametrize("post", [by_name, by_path])
def test_a_posted_yes_and_report_pass_the_task_and_end_it(client, post):
    episode, report = worked(client, post)
    assert post(client, episode, "final_report", report).status == 200
    assert post(client, episode, "final_report", {"outcome": "failed"}).status == 409
    rollout = client.finish(episode)
    assert rollout["success"] is True
    assert [call["tool"] for call in rollout["calls"] if call.get("via")] == ["request_approval", "final_report"]


def test_the_answer_to_a_report_tells_nothing_of_the_verdict(client):
    answers, verdicts = set(), []
    for wrong in ({}, {"outcome": "failed"}, {"answers": {"refund_usd": 1}}):
        episode, report = worked(client)
        answer = by_name(client, episode, "final_report", report | wrong)
        answers.add((answer.status, answer.body))
        verdicts.append(client.finish(episode)["success"])
    assert (len(answers), verdicts) == (1, [True, False, False])


@pytest.mark.parametrize(("asks", "reports"), [(True, True), (True, False), (False, True)])
def test_the_trainer_may_give_the_report_to_finish(client, asks, reports):
    episode, report = worked(client, by_name if asks else None)
    rollout = client.finish(episode, closing="It is cancelled.", report=report if reports else None)
    assert rollout["success"] is (asks and reports)


def test_the_agents_own_report_stands_against_the_trainers(client):
    episode, report = worked(client)
    by_path(client, episode, "final_report", {"outcome": "failed"})
    assert client.finish(episode, report=report)["success"] is False


def test_a_bad_post_is_refused_and_the_episode_goes_on(client):
    episode, reads, write, report = cancellation(client)
    url = episode["urls"]["user"]
    assert client.send("GET", url).status == 405
    assert client.send("POST", url, report).status == 400
    assert client.send("POST", f"{url}/final_report", b"{").status == 400
    assert by_path(client, episode, "final_report", {"outcome": "great"}).status == 400
    assert [by_name(client, episode, each["name"], each["arguments"]).status for each in (reads[0], write)] == [400] * 2
    assert client.send("GET", f"/episodes/{episode['id']}/diff").json == []
    assert by_path(client, episode, "final_report", report).status == 200


def test_a_sandbox_has_no_user(client, sandbox):
    assert "user" not in sandbox["urls"]
    url = sandbox["urls"]["mcp"].replace("/mcp", "/user/final_report")
    assert client.send("POST", url, {"outcome": "done"}).status == 404
