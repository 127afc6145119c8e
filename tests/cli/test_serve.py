import json
import os
import resource
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from callgym.files.writing import Log
from tests.runner.processes import wait_until
from tests.sdk import Client
from tests.server.own import served


@pytest.fixture(autouse=True)
def nothing_is_served_in_this_process(monkeypatch):
    monkeypatch.delenv("CALLGYM_TOKEN", raising=False)
    monkeypatch.setattr("callgym.server.Server.run", lambda server: pytest.fail("It began to serve."))


@pytest.mark.parametrize(
    "number", [signal.SIGTERM, *(pytest.param(each, marks=pytest.mark.slow) for each in (signal.SIGINT, signal.SIGHUP))]
)
def test_a_signal_saves_the_live_episodes_and_exits_with_0(tmp_path, number):
    with served("--out", out := tmp_path / "served.jsonl") as (process, client):
        rollout = client.finish(client.start(services=["slack"]))
        live = client.start(suite="slack", task="train-0-0")
        for _ in range(2):
            process.send_signal(number)
        assert (process.communicate(timeout=30), process.returncode) == ((b"", b""), 0)
    first, second = map(json.loads, out.read_text().splitlines())
    assert (first, second["id"], second["success"]) == (rollout, live["id"], None)
    assert "server stopped" in second["error"]


@pytest.mark.parametrize("given", [{}, {"CALLGYM_TOKEN": "s3cret"}])
@pytest.mark.slow
def test_the_operator_is_shown_a_token_only_if_it_was_made(given):
    command = [sys.executable, "-m", "callgym", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | given) as process:
        try:
            url = process.stdout.readline().split()[2].removesuffix(".")
            token = "s3cret" if given else process.stdout.readline().split()[-1].strip("'.")
            with closing(Client(url, token)) as client:
                assert client.send("POST", "/episodes", {"services": ["slack"]}, {}).status == 401
                client.start(services=["slack"])
        finally:
            process.terminate()
        assert process.stdout.read() == ""


@pytest.mark.slow
def test_wrapped_functions_keep_their_thread_do_not_see_the_token_and_cannot_hold_up_the_saving(tmp_path):
    out, options = tmp_path / "served.jsonl", ("--suite", "tests.server.own:shell_suite")
    with served("--out", out, *options, CALLGYM_TOKEN="s3cret") as (process, client):
        at = f"/episodes/{client.start(services=['shell'])['id']}/step"
        step = client.post(at, tool_calls=[{"name": "query"}, {"name": "environment"}])
        assert [each["ok"] for each in step["results"]] == [True, True]
        assert ("PATH" in str(step), "s3cret" in str(step)) == (True, False)
        hang = {"tool_calls": [{"name": "hang", "arguments": {"mark": str(tmp_path / "hangs")}}]}
        client.connection.request("POST", at, json.dumps(hang), {"Authorization": "Bearer s3cret"})
        wait_until((tmp_path / "hangs").exists)
        wait_until(lambda: process.terminate() or process.poll() is not None)
    rollout = json.loads(out.read_text())
    assert (rollout["success"], len(rollout["messages"])) == (None, 4)


@pytest.mark.slow
def test_idle_connections_past_the_soft_limit_on_files_shut_nobody_out():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as held:
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
        try:
            _, client = held.enter_context(served())
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        for _ in range(250):
            held.enter_context(client.another()).connection.connect()
        assert client.send("GET", "/health").status == 200


def test_a_file_that_is_being_written_is_refused(cli, tmp_path):
    with closing(Log(tmp_path / "served.jsonl")) as log:
        printed = cli("serve", "--port", "0", "--out", log.path)
    assert (printed.code, "another run" in printed.err) == (2, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--token", "two words"], "no spaces"),
        (["--public-url", "gym.example"], "must look like"),
        (["--idle-timeout", "0"], "above 0"),
        (["--faults", "flakey"], "Did you mean 'flaky'"),
        (["--suite", "missing.yaml"], "missing.yaml"),
        (["--out", "served.jsonl.gz"], "plain JSON Lines"),
        (["--out", "notes.txt"], "other than rollouts"),
    ],
)
def test_bad_settings_stop_it_before_it_listens(cli, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("Mine.")
    printed = cli("serve", "--port", "0", *options)
    assert (printed.code, cause in printed.err) == (2, True)
    assert (tmp_path / "notes.txt").read_text() == "Mine."


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        printed = cli("serve", "--port", port)
    assert (printed.code, f"port {port}" in printed.err) == (2, True)
