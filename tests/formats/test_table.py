import subprocess
import sys

import pytest

import callgym
from callgym import CallgymError, Rollout
from callgym.formats import file_reader
from callgym.formats.base import LogFormat
from callgym.formats.table import log_formats
from tests.formats.logs import conversation, read, row, saved


class Batches(LogFormat):
    name, takes_keys = "the test", False

    def recognises(self, row):
        return "batch" in row

    def rollouts(self, row):
        def read(sample):
            yield Rollout.from_messages(sample["chat"], task_id=row["batch"], success=True)

        return self.file.each(row["results"], "sample", read)


@pytest.fixture
def with_batches(monkeypatch):
    monkeypatch.setattr(file_reader, "log_formats", lambda: [Batches, *log_formats()])


def test_a_new_format_gets_ids_labels_and_warnings_from_the_reader(tmp_path, with_batches):
    notes, batch = [], {"batch": "b", "results": [{"chat": conversation()}] * 2}
    rollouts = read(saved(tmp_path / "log.jsonl", [batch, row()]), notes, reward_key="reward")
    assert [each.id for each in rollouts] == ["b-0", "b-1", "t-0"]
    assert [call.writes for call in rollouts[0].calls] == [False, True]
    assert notes[0] == "Files in the test's format have fixed keys, and were read without `reward_key=`."


def test_an_error_in_a_new_format_names_its_place(tmp_path, with_batches):
    path = saved(tmp_path / "log.jsonl", [row(), {"batch": "b", "results": [{"chat": []}, {}]}])
    assert len(read(path, notes := [])) == 2
    assert "log.jsonl, line 2, sample 2: the key 'chat' is missing" in notes[0]


def test_reading_a_log_imports_no_simulator(tmp_path):
    path = saved(tmp_path / "log.jsonl", [row()])
    code = "import callgym, sys; callgym.read(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True).stdout
    assert "callgym.benchmarks.tau2.log" in loaded and "callgym.apis" not in loaded


def test_an_error_names_the_keyword_in_python_and_the_flag_in_the_command(tmp_path, cli):
    path = saved(tmp_path / "log.jsonl", [row(reward=0.7), row(reward=0.2)])
    with pytest.raises(CallgymError, match="`success_threshold=`"):
        callgym.calibrate(path)
    assert callgym.audit(path, success_threshold=0.5, writes=["cancel_order"])
    assert "--success-threshold" in repr(cli("audit", path))
