"""Logs too large to keep in memory, or to hold in a report. The limits are lowered, so the logs can be small."""

import errno
import json
import pickle
import random
import shlex
import tempfile

import pytest

import callgym
from callgym.errors import CallgymError
from callgym.report import choosing, keeping, page
from tests.diagnose.audit.planted import rollout
from tests.report.logs import Contents


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(keeping, "HELD_CHARACTERS", 3000)


def numbered(count, start=0):
    return [rollout(at // 2, at % 2 == 0, closing=f"Bye {at}.", id=f"r{at}") for at in range(start, start + count)]


def closings(audit, path):
    audit.write_html(path)
    contents = Contents(path)
    return {at: contents.rollout(at)["messages"][-1]["text"] for at in contents.holds}


def refuse(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_rollouts_that_can_be_read_only_once_are_all_in_the_report_and_leave_no_file(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    audit = callgym.audit(iter(numbered(8)))
    assert closings(audit, tmp_path / "a.html") == {at: f"Bye {at}." for at in range(8)}
    assert closings(audit, tmp_path / "b.html") == closings(callgym.audit(numbered(8)), tmp_path / "c.html")
    assert not list(folder.iterdir())


def test_an_audit_can_be_sent_to_another_process(tmp_path):
    audit = callgym.audit(iter(callgym.run(callgym.load("retail", size=2), group=2)), "gated")
    assert closings(pickle.loads(pickle.dumps(audit)), tmp_path / "a.html") == closings(audit, tmp_path / "b.html")


def test_a_full_disk_costs_the_report_and_not_the_audit(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    audit = callgym.audit(iter(numbered(8)))
    assert audit.rollouts == 8
    with pytest.raises(CallgymError, match="No space left on device"):
        audit.write_html(tmp_path / "report.html")


def test_files_are_not_copied_and_a_run_that_goes_on_shifts_no_rollout(tmp_path, monkeypatch):
    callgym.write(numbered(8), tmp_path / "run" / "b.jsonl")
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as during:
        during.setattr(tempfile, "TemporaryFile", lambda **_: pytest.fail("The log was copied."))
        audit = callgym.audit("run")
    callgym.write(numbered(4, start=8), tmp_path / "run" / "a.jsonl")
    monkeypatch.chdir(tmp_path / "run")
    assert closings(audit, report := tmp_path / "report.html") == {at: f"Bye {at}." for at in range(8)}
    assert Contents(report).rows["files"] == [["run/b.jsonl", 8]]
    assert str(tmp_path) not in "".join([Contents(report).html, *Contents(report).texts])


@pytest.mark.parametrize("change", [{"closing": "Bye X."}, {"success": False}, {"reward": 0.5}])
def test_a_rollout_that_changed_after_the_audit_is_not_shown_in_its_place(tmp_path, change):
    callgym.write(rollouts := numbered(8), log := tmp_path / "log.jsonl")
    audit = callgym.audit(log)
    log.unlink()
    changed = rollout(**{"task": 0, "success": True, "closing": "Bye 0.", "id": "r0"} | change)
    callgym.write([changed, *rollouts[1:]], log)
    assert closings(audit, report := tmp_path / "report.html") == {at: f"Bye {at}." for at in range(1, 8)}
    assert "The log changed after its audit: 1 rollout is" in Contents(report).html


def test_rollouts_with_no_ids_and_options_that_name_files_are_found_again_from_another_folder(tmp_path, monkeypatch):
    def save(name, rollouts):
        rows = [{"task_id": "t", "success": each.success, "messages": each.messages} for each in rollouts]
        (tmp_path / "run" / name).write_text("\n".join(map(json.dumps, rows)))

    (tmp_path / "run").mkdir()
    save("b.jsonl", numbered(8))
    (tmp_path / "right.json").write_text(json.dumps({"t": [{"name": "set_order", "arguments": {}}]}))
    monkeypatch.chdir(tmp_path)
    audit = callgym.audit("run", references="right.json")
    save("a.jsonl", numbered(2, start=8))
    monkeypatch.chdir(tmp_path / "run")
    assert closings(audit, report := tmp_path / "report.html") == {at: f"Bye {at}." for at in range(8)}
    assert Contents(report).rollout(0)["reference"] == [["set_order", "{}"]]


def test_a_small_log_may_be_gone_when_its_report_is_written_and_a_large_one_is_named(tmp_path):
    audits = []
    for count in (2, 8):
        callgym.write(numbered(count), log := tmp_path / "log.jsonl")
        audits.append(callgym.audit(log))
        log.unlink()
    assert len(closings(audits[0], tmp_path / "report.html")) == 2
    with pytest.raises(CallgymError, match=r"has to read it again.*log\.jsonl"):
        audits[1].write_html(tmp_path / "report.html")


@pytest.mark.slow
def test_past_its_size_a_report_has_every_row_and_the_whole_groups_that_findings_cite(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_BYTES", 1_000_000)
    draw = random.Random(0)
    rollouts = [
        # The last groups rank their failures above their successes.
        rollout(task, ok, closing=draw.randbytes(4000).hex(), reward=float(ok != (task >= 85)))
        for task in range(100)
        for ok in (True, True, False, False)
    ]
    audit = callgym.audit(rollouts)
    audit.write_html(path := tmp_path / "report.html")
    contents = Contents(path)
    [conflict] = [finding for finding in audit.findings if finding.code == "sign_conflict"]
    assert len(contents.rows["id"]) == 400 and 60 <= len(contents.holds) < 400
    assert set(conflict.rollouts) <= {contents.rows["id"][at] for at in contents.holds}
    assert {at ^ 1 for at in contents.holds} == {at ^ 2 for at in contents.holds} == set(contents.holds)
    assert f"holds {len(contents.holds)} of them in full" in contents.html
    assert 800_000 < path.stat().st_size <= 1_000_000


@pytest.mark.slow
def test_the_command_for_a_rollout_prints_that_very_one(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(choosing, "MAX_CHARACTERS", 5000)
    monkeypatch.chdir(tmp_path)
    names = ["it's a $log.jsonl", "./-b.jsonl"]
    for name, start in zip(names, (0, 150), strict=True):
        # Ids repeat, and a reward far into the log shows that those before it were no verdicts.
        rows = [
            {"id": "@2", "my task": at // 2, "reward": 0.5 if at == 290 else at % 2, "messages": each.messages}
            for at, each in enumerate(numbered(150, start), start)
        ]
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
    options = ["--task-key", "my task", "--writes", "set_*", "--failure-signs", "found", "--failure-signs", "no, sir"]
    assert cli("audit", *names, *options, "--html", "r.html").code == 0
    contents = Contents(tmp_path / "r.html")
    before, after = contents.rows["command"]
    assert shlex.split(after) == options
    assert "its page gives the <code>callgym show</code> command" in contents.html
    assert contents.rollout(next(iter(contents.holds)))["messages"]
    for position in (1, 160, 299):
        printed = cli(*shlex.split(f"{before} @{position + 1} --full {after}")[1:])
        assert f"task {position // 2}:" in printed.out and f"Bye {position}." in printed.out
    assert "Bye 160." in cli("show", *names, contents.rows["id"][160], *shlex.split(after)).out
