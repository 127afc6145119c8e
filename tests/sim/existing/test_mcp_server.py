"""Services made from a real MCP server. Starting one takes a second, so these are slow."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import callgym
from callgym import CallgymError, Do, Suite, Task, UnavailableError
from callgym.runner import Scripted
from tests.sim.existing.workers import successes_in_workers

COMMAND = [sys.executable, str(Path(__file__).with_name("notes_server.py"))]
HOOKS = {"reset": "reset", "snapshot": "dump"}
TASKS = [
    Task("add", "Note tea.", reference=[Do("add_note", {"note": {"text": "tea"}})]),
    Task(
        "own",
        "Delete n_7.",
        reference=[Do("delete_note", {"note_id": "n_7"})],
        records={"notes": {"n_7": {"text": "x"}}},
    ),
]
pytestmark = pytest.mark.slow


@pytest.fixture
def connect():
    made = []

    def connect(server=COMMAND, tasks=TASKS, **options):
        made.append(callgym.from_mcp("notes", server, **HOOKS | options))
        return Suite("notes", made[-1], tasks)

    yield connect
    for service in made:
        service.close()


def troubled(connect, **options):
    return connect(env={"NOTES_TROUBLE": "1"}, **options)


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_servers_tools_are_a_service_and_its_reset_and_state_are_out_of_reach(connect):
    suite = connect()
    assert {name: each.writes for name, each in suite.operations.items()} == {
        "list_notes": False,
        "add_note": True,
        "delete_note": True,
    }
    assert "text" in suite.operations["add_note"].signature.parameters["properties"]["note"]["properties"]
    for text in ("tea", "jam", "tea"):
        episode = suite.start("add")
        assert episode.call("list_notes").body == ["n_1"]
        assert episode.call("add_note", {"note": {"text": text}}).body == {"id": "n_101"}
        mistakes = [episode.call(*call) for call in [("reset", {"records": {}}), ("dump",), ("add_note", {"note": 1})]]
        assert [each.failure for each in mistakes] == ["unknown_tool", "unknown_tool", "schema"]
        refused = episode.call("delete_note", {"note_id": "n_9"})
        assert refused.failure == "rejected" and "There is no such note." in refused.text
        assert episode.finish().success is (text == "tea")
    episode = suite.start("own")
    assert episode.call("delete_note", {"note_id": "n_7"}).ok
    with pytest.raises(UnavailableError, match="is an MCP server with a single state"):
        episode.fork()
    assert episode.finish().success


@pytest.mark.parametrize(
    ("kind", "cause"), [("die", "losed"), ("hang", "no answer in 2 s"), ("error", "database is down")]
)
def test_a_dead_or_hung_server_or_a_protocol_error_is_unscored_and_the_next_episode_works(connect, kind, cause):
    suite = troubled(connect, timeout=2)
    episode = suite.start("add")
    pid = episode.call("process").body["pid"]
    episode.call("trouble", {"kind": kind})
    rollout = episode.finish()
    assert rollout.success is None and cause in rollout.error and not is_running(pid)
    episode = suite.start("add")
    episode.call("add_note", {"note": {"text": "tea"}})
    assert episode.finish().success


def test_a_crash_in_a_tool_is_unscored_and_refused_arguments_are_not(connect):
    suite = troubled(connect)
    for kind, success in [("crash", None), ("refuse", False)]:
        episode = suite.start("add")
        result = episode.call("trouble", {"kind": kind})
        assert episode.finish().success is success
    assert result.text == "Error: No such kind"


def test_the_child_gets_only_the_variables_named_and_is_started_again_if_it_died(connect, monkeypatch):
    for name in ("NOTES_TROUBLE", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "secret")
    suite = connect(env=["NOTES_TROUBLE"], snapshot="notes://state")
    child = suite.start().call("process").body
    assert [name for name, value in child["environment"].items() if value == "secret"] == ["NOTES_TROUBLE"]
    os.kill(child["pid"], 9)
    pid = suite.start().call("process").body["pid"]
    suite.services["notes"].close()
    assert pid != child["pid"] and not is_running(pid)


def test_the_child_ends_with_the_program():
    program = (
        f"import callgym; service = callgym.from_mcp('n', {COMMAND}, env={{'NOTES_TROUBLE': '1'}}, **{HOOKS})\n"
        "print(callgym.Suite('n', service).start().call('process').body['pid'])"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not is_running(int(ended.stdout)) and not ended.stderr


def test_check_on_an_mcp_server_whose_reset_misses_something(connect):
    suite = troubled(connect, tasks=[Task("t", "Delete it.", reference=[Do("delete_file", {"file_id": "f_0"})])])
    with pytest.raises(CallgymError, match=r"reset did not undo.*notes\.files f_0"):
        callgym.check(suite)
    assert len(suite.services["notes"]._snapshot()["files"]) == 8


def test_records_that_the_reset_tool_cannot_take_are_refused(connect):
    with pytest.raises(CallgymError, match="records for notes, but the `reset=` tool has no parameter `records`"):
        troubled(connect, reset="wipe").start("own")


def test_a_task_file_passes_the_check_and_each_worker_has_its_own_server(tmp_path, cli):
    (tmp_path / "notes_mcp.py").write_text(f"import callgym\nservice = callgym.from_mcp('notes', {COMMAND}, **{HOOKS})")
    (file := tmp_path / "tasks.yaml").write_text(
        "services: notes_mcp.py:service\ntasks:\n"
        + "".join(
            f"- {{id: {x}, instruction: Note {x}., reference: [{{call: add_note, "
            f"arguments: {{note: {{text: {x}}}}}}}]}}\n"
            for x in ("tea", "jam")
        )
    )
    suite = callgym.load(file)
    assert callgym.check(suite, contract=True).findings == []
    assert successes_in_workers(cli, file, tmp_path) == [True] * 8
    suite.services["notes"].close()


@pytest.fixture
def http_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*COMMAND, str(port)]) as process:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield process, f"http://127.0.0.1:{port}/mcp?key=secret"
        process.kill()


def test_a_server_at_a_url_that_is_shared_or_dies_leaves_rollouts_unscored(connect, http_server):
    process, url = http_server
    suite, other = connect(url, headers={"Authorization": "Bearer secret"}), connect(url)
    assert [each.success for each in callgym.run(suite, agent=Scripted(rate=0))] == [True, True]
    episode = suite.start("add")
    other.start().call("add_note", {"note": {"text": "tea"}})
    episode.call("list_notes")
    rollout = episode.finish()
    assert rollout.success is None and "Something else changed notes.notes n_101" in rollout.error
    episode = suite.start("add")
    process.kill()
    process.wait()
    episode.call("list_notes")
    rollout = episode.finish()
    assert rollout.success is None and "secret" not in rollout.error
    with pytest.raises(CallgymError, match="failed on the first request: ConnectError"):
        suite.start("add")


@pytest.mark.parametrize(
    ("server", "options", "message"),
    [
        (COMMAND, {"reset": "rest"}, "`reset=` names 'rest'.*Did you mean 'reset'"),
        (COMMAND, {"env": ["NOT_SET_ANYWHERE"]}, "NOT_SET_ANYWHERE, which is not set"),
        (COMMAND, {"headers": {"a": "b"}}, "URL, with any `headers=`"),
        ("no-such-program --stdio", {}, "No such file.*no-such-program"),
        ([sys.executable, "-c", "pass"], {}, "failed on the first request"),
    ],
)
def test_a_wrong_setting_is_named(connect, server, options, message):
    with pytest.raises(CallgymError, match=message):
        connect(server, **options)
