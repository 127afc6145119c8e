import json
import os
import signal
import sys

import filelock
import pytest

import callgym
from tests.runner.mock_endpoint import completion, mock_endpoint, refusal
from tests.runner.processes import SHOP, finished, lines, stalled, started, wait_until
from tests.shop import shop_suite

STALLING = (SHOP, "--group", 20, "--max-turns", 1, "--agent", "tests.runner.processes:stalling_agent")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "rollouts.jsonl"


def giving_up(tools):
    """The calls, if any, with which an episode of the shop ends in one turn."""
    return [("final_report", {"outcome": "failed"}) for tool in tools if tool["function"]["name"] == "final_report"]


def chatty_agent(messages, tools):
    print("thinking")
    return completion("No.", giving_up(tools))[1]["choices"][0]["message"]


def test_the_file_holds_the_librarys_rollouts_and_the_summary_counts_them(cli, out):
    summary = cli("run", SHOP, "--group", 10, "--seed", 3, "--faults", "flaky", "--out", out, "--json").json
    expected = callgym.run(shop_suite(), group=10, seed=3, faults="flaky")
    assert lines(out) == [rollout.to_json() for rollout in expected]
    assert (summary["rollouts"], summary["unscored"], summary["policy"]) == (20, 0, "scripted")
    assert summary["success_rate"] == sum(rollout.success for rollout in expected) / 20


def test_with_no_out_each_run_gets_a_new_file_and_says_that_it_is_scripted(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = [cli("run", SHOP).out for _ in range(2)]
    assert sorted(path.name for path in tmp_path.glob("runs/*.jsonl")) == ["shop-1.jsonl", "shop-2.jsonl"]
    assert "scripted" in printed[1]
    assert "shop-2.jsonl" in printed[1]


def test_what_an_agent_prints_stays_out_of_the_json(cli, out):
    printed = cli("run", SHOP, "--agent", "tests.cli.test_run:chatty_agent", "--out", out, "--json")
    assert (printed.json["success_rate"], printed.err.count("thinking")) == (0, 2)


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(cli, out):
    cli("run", SHOP, "--group", 2, "--out", out)
    whole, first = out.read_bytes(), len(lines(out)[0])
    for size in (0, 1, 40, first, first + 1, first + 5, len(whole) - 2, len(whole) - 1, len(whole)):
        out.write_bytes(whole[:size])
        assert cli("run", SHOP, "--group", 2, "--out", out, "--json").json["rollouts"] == 4
        assert out.read_bytes() == whole


def test_more_tasks_or_a_larger_group_extend_a_file(cli, out):
    cli("run", SHOP, "--tasks", 1, "--out", out)
    assert cli("run", SHOP, "--group", 2, "--out", out, "--json").json["resumed"] == 1
    assert sorted(lines(out)) == sorted(rollout.to_json() for rollout in callgym.run(shop_suite(), group=2))


@pytest.mark.parametrize(
    ("other", "named"),
    [
        (("--seed", 1), "seed is 0, not 1"),
        (("--faults", "flaky"), "faults"),
        (("--compact",), "compact"),
        (("--max-turns", 9), "max_turns"),
        (("--mistake-rate", 0), "mistake_rate"),
        (("--tasks", 1), "outside these tasks"),
        (("--agent", "tests.cli.test_run:chatty_agent"), "policy"),
    ],
)
def test_another_runs_file_is_refused_and_left_as_it_is(cli, out, other, named):
    cli("run", SHOP, "--out", out)
    out.write_bytes(before := out.read_bytes() + b'{"format":1,"id":"cut')
    printed = cli("run", SHOP, *other, "--out", out)
    assert (printed.code, out.read_bytes()) == (2, before)
    assert named in printed.err


@pytest.mark.parametrize("content", [b"my notes", b'{"a": 1}', b'{"format":1,"id":"x\n', b"\x1f\x8b\x08\xff"])
def test_a_file_of_something_else_is_refused_and_left_as_it_is(cli, out, content):
    out.write_bytes(content)
    assert (cli("run", SHOP, "--out", out).code, out.read_bytes()) == (2, content)


def test_a_file_that_another_run_is_writing_is_refused(cli, out):
    with filelock.FileLock(out.with_name(f".{out.name}.lock")):
        assert "another run" in cli("run", SHOP, "--out", out).err
    assert not out.exists()


def test_sampling_options_are_checked_on_resume_and_unscored_rollouts_can_be_retried(cli, out):
    answers = [refusal(503, "Down")]
    with mock_endpoint(lambda sent: answers.pop() if answers else completion("No.", giving_up(sent["tools"]))) as mock:
        command = ("run", SHOP, "--model", "m", "--base-url", mock.url, "--retries", 0, "--out", out, "--json")
        printed = cli(*command, "--temperature", 0.5)
        assert (printed.json["unscored"], "Down" in printed.err) == (1, True)
        assert "temperature is 0.5, not 1.0" in cli(*command, "--temperature", 1).err
        assert cli(*command, "--temperature", 0.5).json["unscored"] == 1
        assert cli(*command, "--temperature", 0.5, "--retry-unscored").json["unscored"] == 0
    assert len(mock.requests) == 3
    assert [json.loads(line)["success"] for line in lines(out)] == [False, False]


def test_a_long_run_stops_when_nothing_but_errors_come(cli, out):
    with mock_endpoint(lambda _: refusal(400, "No such thing")) as mock:
        printed = cli("run", SHOP, "--group", 500, "--model", "m", "--base-url", mock.url, "--out", out)
    assert (printed.code, "No such thing" in printed.err) == (2, True)
    assert 100 <= len(lines(out)) <= 116


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--temperature", 1), "--temperature needs --model"),
        (("--model", "m"), "--base-url"),
        (("--model", "m", "--base-url", "localhost:8000"), "whole address"),
        (("--model", "m", "--extra-body", "{top_p: 1}"), "not JSON"),
        (("--model", "m", "--agent", "a:b"), "cannot go with"),
        (("--agent", "tests.shop:RECORDS"), "must be a function"),
        (("--mistake-rate", 2), "from 0 to 1"),
        (("--faults", "flakey"), "Did you mean 'flaky'"),
    ],
)
def test_bad_usage_is_explained_before_anything_is_written(cli, out, options, message):
    printed = cli("run", SHOP, *options, "--out", out)
    assert (printed.code, message in printed.err, out.exists()) == (2, True, False)


def test_without_ray_the_message_says_how_to_get_it(cli, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    assert ".[ray]" in cli("run", SHOP, "--engine", "ray", "--out", out).err


@pytest.mark.slow
def test_the_file_is_the_same_whatever_the_hash_seed_and_the_workers(tmp_path):
    for workers in (1, 2):
        settings = ("--tasks", 9, "--group", 4, "--faults", "hostile", "--workers", workers)
        finished("airline", *settings, "--out", tmp_path / f"{workers}.jsonl", PYTHONHASHSEED=str(workers))
    assert len(lines(tmp_path / "1.jsonl")) == 36
    assert lines(tmp_path / "1.jsonl") == lines(tmp_path / "2.jsonl")


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_an_interrupted_run_resumes_with_nothing_lost_or_doubled(cli, out, tmp_path, how, workers):
    with started(*STALLING, "--workers", workers, "--out", out, GATE=str(tmp_path)) as process:
        wait_until(lambda: len(lines(out)) == 10 * workers and len(stalled(tmp_path)) == workers)
        os.killpg(process.pid, signal.SIGINT) if how == "ctrl-c" else process.kill()
        # The pipes close only once the workers have gone too.
        _, err = process.communicate(timeout=60)
    assert process.returncode == (130 if how == "ctrl-c" else -signal.SIGKILL)
    assert "Traceback" not in err
    assert cli("run", *STALLING, "--out", out, "--json").json["resumed"] == 10 * workers
    cli("run", *STALLING, "--out", tmp_path / "whole.jsonl")
    assert sorted(lines(out)) == sorted(lines(tmp_path / "whole.jsonl"))


@pytest.mark.slow
def test_a_dead_worker_ends_the_run_with_a_message(out, tmp_path):
    with started(*STALLING, "--workers", 2, "--out", out, GATE=str(tmp_path)) as process:
        wait_until(lambda: stalled(tmp_path))
        os.kill(stalled(tmp_path)[0], signal.SIGKILL)
        _, err = process.communicate(timeout=60)
    assert (process.returncode, "run the command again" in err) == (2, True)


@pytest.mark.parametrize("edited", ["edited_agent.py", "tasks.yaml"])
def test_rollouts_from_before_an_edit_do_not_pass_for_this_runs(cli, out, tmp_path, edited):
    (tmp_path / "edited_agent.py").write_text("def agent(messages, tools):\n    return 'No.'\n")
    (tmp_path / "tasks.yaml").write_text("services: retail\ntasks: [{id: t, instruction: Hi., goal: [{said: Hi}]}]\n")
    command = ("run", tmp_path / "tasks.yaml", "--agent", f"{tmp_path / 'edited_agent.py'}:agent", "--out", out)
    try:
        assert [cli(*command, "--group", size).code for size in (1, 2)] == [0, 0]
        (tmp_path / edited).write_text((tmp_path / edited).read_text().replace("No.", "Hi").replace("Hi}", "No}"))
        printed = cli(*command, "--group", 3)
        assert (printed.code, len(lines(out))) == (2, 2) and "was edited" in printed.err
        assert (cli(*command, "--group", 3, "--force").code, len(lines(out))) == (0, 3)
    finally:
        sys.modules.pop("edited_agent", None)
