"""Each episode becomes one line of the file, however it ends."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import callgym
from callgym.files.writing import Log, WriteError
from callgym.rollout import Rollout
from callgym.server import Server, Settings
from tests.composed import suite_of
from tests.runner.processes import wait_until
from tests.sdk import running

CREATE = "slack_conversations_create"
NEEDS_NO_CHANNEL = (each for each in suite_of("slack", level=1).tasks if CREATE not in str(each.reference))
TASK = {"suite": "slack", "task": next(each.id for each in NEEDS_NO_CHANNEL if CREATE in each.tools)}
STRAY = {"tool_calls": [{"name": CREATE, "arguments": {"name": "stray"}}]}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "runs" / "served.jsonl"


def saved(out):
    return [json.loads(line) for line in out.read_bytes().split(b"\n")[:-1]]


@contextmanager
def full_disk():
    """Gives a list of the lines refused."""
    refused = []

    def refuse(log, line):
        refused.append(line)
        raise WriteError(f"{log.path} could not be written: No space left on device.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Log, "append", refuse)
        yield refused


def test_a_restart_mends_a_cut_line_and_appends(out):
    ids = []
    for _ in range(2):
        with running(out=out) as client:
            ids.append(client.finish(client.start(**TASK), report={"outcome": "done"})["id"])
        out.write_bytes(out.read_bytes() + b'{"format":1,"id":"cut')
    with running(out=out):
        assert [each["id"] for each in saved(out)] == ids
    assert [(each.id, each.success) for each in callgym.read(out)] == [(id, False) for id in ids]


def test_a_second_server_is_refused_the_file_until_the_first_stops(out):
    with running(out=out), pytest.raises(callgym.CallgymError, match="another run"):
        Server(Settings(out=out))
    Log(out).close()


def test_finishes_at_once_give_one_rollout_and_save_it_once(out):
    def finish(_):
        with client.another() as own:
            together.wait()
            return own.send("POST", f"/episodes/{episode['id']}/finish", {"report": {"outcome": "done"}}).body

    with running(out=out) as client, ThreadPoolExecutor(8) as pool:
        episode, together = client.start(**TASK), threading.Barrier(8)
        [answer] = set(pool.map(finish, range(8)))
    assert out.read_bytes() == answer + b"\n"


def test_the_first_ending_stands_and_a_refused_one_is_none(out):
    with running(out=out) as client:
        episode = client.start(services=["slack"])
        at = f"/episodes/{episode['id']}"
        for refused in ({"report": {"outcome": "done"}}, {"stop": "bored"}, b"{"):
            assert client.send("POST", f"{at}/finish", refused).status == 400
        assert client.post(f"{at}/step", **STRAY)["results"][0]["ok"]
        rollout = client.finish(episode, group="g", step=1)
        assert client.finish(episode, step=1, group="g") == client.finish(episode) == rollout
        assert client.send("POST", f"{at}/finish", {"group": "other"}).status == 409
    assert saved(out) == [rollout]


def test_on_a_full_disk_the_rollout_is_kept_until_a_repeat_saves_it(out):
    with running(out=out, max_episodes=1) as client:
        episode = client.start(**TASK)
        at = f"/episodes/{episode['id']}"
        with full_disk():
            answer = client.send("POST", f"{at}/finish", {"group": "g"})
            assert (answer.status, "No space left" in answer.json["message"]) == (507, True)
            assert [client.send("DELETE", at).status, client.send("POST", "/episodes", TASK).status] == [507, 429]
        rollout = client.finish(episode, group="g")
        assert client.finish(episode, group="g") == rollout
    assert (saved(out), rollout["success"]) == ([rollout], False)


def test_a_rollout_that_the_disk_refused_is_saved_at_shutdown_with_its_verdict(out):
    with running(out=out) as client, full_disk():
        assert client.send("POST", f"/episodes/{client.start(**TASK)['id']}/finish").status == 507
    assert [each["success"] for each in saved(out)] == [False]


def test_the_time_out_tries_again_until_the_disk_has_room(out):
    with running(out=out, idle_seconds=0.1) as client:
        with full_disk() as refused:
            episode = client.start(**TASK)
            wait_until(lambda: len(refused) > 1)
        wait_until(lambda: saved(out))
    assert [each["id"] for each in saved(out)] == [episode["id"]]


def test_a_shutdown_that_cannot_save_says_how_many_were_lost(out):
    with full_disk(), pytest.raises(WriteError, match=r"No space left.*lost.*: 2\."), running(out=out) as client:
        client.start(**TASK), client.start(**TASK)
    Log(out).close()


def test_an_idle_episode_is_saved_unscored_and_a_late_finish_gives_that_rollout(out):
    with running(out=out, idle_seconds=0.3) as client:
        episode = client.start(**TASK)
        wait_until(lambda: saved(out))
        [rollout] = saved(out)
        assert (rollout["success"], rollout["error"]) == (None, "The episode had no request for 0.3 seconds.")
        assert client.finish(episode, report={"outcome": "done"}) == rollout
        assert client.send("GET", episode["urls"]["slack"] + "/api/auth.test").status == 409
    assert saved(out) == [rollout]


def test_a_shutdown_saves_the_live_episodes_unscored_but_not_the_deleted(out):
    with running(out=out) as client:
        live, deleted = client.start(**TASK), client.start(**TASK)
        assert client.post(f"/episodes/{live['id']}/step", **STRAY)["results"][0]["ok"]
        client.send("DELETE", f"/episodes/{deleted['id']}")
    [rollout] = callgym.read(out)
    assert (rollout.id, rollout.success, len(rollout.calls), len(rollout.strays) > 0) == (live["id"], None, 1, True)
    assert "server stopped" in rollout.error


def test_an_episode_of_wrapped_functions_is_saved_when_a_later_one_displaces_it(out):
    notes = []

    def note(text: str):
        notes.append(text)

    service = callgym.wrap("notes", [note], reset=lambda: notes.clear(), snapshot=lambda: {"notes": notes})
    task = callgym.Task("one", "Note hello.", reference=[callgym.Do("note", {"text": "hello"})])
    noting = {"tool_calls": [{"name": "note", "arguments": {"text": "hello"}}]}
    with running(out=out, suites=[callgym.Suite("own", service, [task])]) as client:
        first = client.start(suite="own", task="one")
        for refused in ({"task": "two"}, {"task": "one", "faults": [{"kind": "outage", "call": 1, "tools": "x"}]}):
            assert client.send("POST", "/episodes", {"suite": "own", **refused}).status == 400
        client.post(f"/episodes/{first['id']}/step", **noting)
        sandbox = client.start(services=["notes"])
        assert client.send("GET", "/health").json["episodes"] == 1
        deleted = client.start(suite="own", task="one")
        client.send("DELETE", f"/episodes/{deleted['id']}")
        last = client.start(suite="own", task="one")
        client.post(f"/episodes/{last['id']}/step", **noting)
        assert "later episode" in client.finish(first)["error"]
        client.finish(last)
    expected = [(first["id"], None), (sandbox["id"], None), (last["id"], True)]
    assert [(each["id"], each["success"]) for each in saved(out)] == expected


def test_a_rollout_that_cannot_be_written_whole_keeps_its_conversation_and_its_failure(out, monkeypatch):
    to_json = Rollout.to_json
    monkeypatch.setattr(Rollout, "to_json", lambda rollout: 1 / 0 if rollout.calls else to_json(rollout))
    with running(out=out) as client:
        episode = client.start(**TASK)
        client.post(f"/episodes/{episode['id']}/step", **STRAY)
        rollout = client.finish(episode)
    assert (saved(out), rollout["success"], rollout["messages"][-1]["role"]) == ([rollout], False, "tool")
