"""No command writes over a file that it was not asked to replace."""

from pathlib import Path

import pytest

import callgym
from tests.runner.processes import lines, stalled, started, wait_until

WRITERS = {
    "out.html": ("audit", "a.jsonl", "--html"),
    "out.md": ("compare", "a.jsonl", "a.jsonl", "--markdown"),
    "out.toml": ("calibrate", "a.jsonl", "--out"),
    "out.jsonl": ("score", "a.jsonl", "--out"),
    "rows.jsonl": ("export", "airline", "--tasks", 1, "--out"),
    "openai.jsonl": ("export", "airline", "--tasks", 1, "--format", "openai", "--out"),
}


@pytest.fixture(autouse=True)
def a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    callgym.write(callgym.run(callgym.load("airline", size=2), group=2), "a.jsonl")


@pytest.mark.parametrize(("name", "command"), WRITERS.items())
def test_a_command_replaces_its_own_output_and_any_other_file_only_by_force(cli, name, command):
    for mine in (b'{"messages": [], "tools": []}\n', b"[components.outcome]\n", b"\xff", Path("a.jsonl").read_bytes()):
        Path(name).write_bytes(mine)
        printed = cli(*command, name)
        assert (printed.code, Path(name).read_bytes()) == (2, mine) and "--force" in printed.err
    for more in (["--force"], []):
        assert cli(*command, name, *more).code != 2 and Path(name).read_bytes() != mine
    assert {path.name for path in Path().iterdir()} == {"a.jsonl", name}


@pytest.mark.parametrize("command", [WRITERS["out.html"], WRITERS["out.md"]])
def test_a_report_never_takes_a_logs_name(cli, command):
    assert cli(*command, "b.jsonl", "--force").code == 2 and not Path("b.jsonl").exists()


def test_a_calibration_that_was_edited_is_the_users_own(cli):
    cli(*WRITERS["out.toml"], "out.toml")
    Path("out.toml").write_text(edited := Path("out.toml").read_text().replace("weight = 1.0", "weight = 2.0"))
    assert cli(*WRITERS["out.toml"], "out.toml").code == 2 and Path("out.toml").read_text() == edited


def test_scored_rollouts_that_are_no_copy_are_not_replaced_by_others(cli):
    callgym.write(callgym.score(callgym.read("a.jsonl")), "training.jsonl")
    callgym.write(callgym.read("a.jsonl"), "in-place.jsonl")
    assert cli("score", "in-place.jsonl", "--out", "in-place.jsonl").code == 0
    assert [cli("score", "a.jsonl", "--out", name).code for name in ("training.jsonl", "in-place.jsonl")] == [2, 2]


def test_a_folder_is_not_scored_together_with_its_own_scoring(cli):
    assert [cli("score", ".", "--out", "scored.jsonl").code for _ in range(2)] == [0, 2]
    assert len(callgym.read("scored.jsonl")) == 4


def test_a_file_that_a_run_is_writing_is_not_scored_in_place(cli, tmp_path):
    out, agent = tmp_path / "out.jsonl", ("--agent", "tests.runner.processes:stalling_agent")
    with started("airline", "--tasks", 20, *agent, "--out", out, GATE=str(tmp_path)) as process:
        wait_until(lambda: stalled(tmp_path))
        printed = cli("score", out, "--out", out, "--force")
        (tmp_path / "open").touch()
        process.communicate(timeout=100)
    assert printed.code == 2 and "being written" in printed.err
    assert (process.returncode, len(lines(out))) == (0, 20)


def test_an_export_with_other_rows_added_is_the_users_own(cli):
    cli(*WRITERS["rows.jsonl"], "rows.jsonl")
    Path("rows.jsonl").write_text(Path("rows.jsonl").read_text() + '{"messages": []}\n')
    assert cli(*WRITERS["rows.jsonl"], "rows.jsonl").code == 2


def test_the_scoring_of_a_private_file_is_private(cli):
    Path("a.jsonl").chmod(0o600)
    cli(*WRITERS["out.jsonl"], "out.jsonl")
    assert Path("out.jsonl").stat().st_mode & 0o777 == 0o600
