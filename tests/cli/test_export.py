import gzip
import json

import pytest

from tests.trainers.returns import TRAIN


@pytest.mark.parametrize("stage", ["sft", "grpo", "dpo"])
def test_it_writes_a_row_for_each_task_and_the_same_bytes_each_time(cli, tmp_path, stage):
    first, second = tmp_path / "new" / "first.jsonl", tmp_path / "second.jsonl.gz"
    summary = cli("export", "onboarding", "--stage", stage, "--tasks", 3, "--out", first, "--json").json
    assert summary == {"stage": stage, "format": "trl", "tasks": 3, "rows": 3, "out": str(first)}
    assert f"Wrote 3 {stage} rows" in cli("export", "onboarding", "--stage", stage, "--tasks", 3, "--out", second).out
    assert gzip.decompress(second.read_bytes()) == first.read_bytes()
    assert len({json.loads(line)["task_id"] for line in first.read_text().splitlines()}) == 3


def test_of_an_agents_rollouts_it_keeps_the_successes(cli, tmp_path):
    log, out = tmp_path / "log.jsonl", tmp_path / "sft.jsonl"
    ran = cli("run", TRAIN, "--tasks", 6, "--group", 4, "--out", log, "--json").json
    written = cli("export", TRAIN, "--rollouts", log, "--format", "openai", "--out", out, "--json").json
    assert 0 < written["rows"] == round(ran["success_rate"] * 24) < 24


def test_it_will_not_write_over_the_rollouts_that_it_reads(cli, tmp_path):
    cli("run", TRAIN, "--tasks", 2, "--out", log := tmp_path / "log.jsonl")
    before = log.read_bytes()
    for source in (log, tmp_path):
        printed = cli("export", TRAIN, "--rollouts", source, "--out", log)
        assert printed.code == 2 and "among the rollouts" in printed.err and log.read_bytes() == before


def test_a_folder_is_no_place_for_rows(cli, tmp_path):
    printed = cli("export", TRAIN, "--tasks", 1, "--out", tmp_path)
    assert printed.code == 2 and "not a regular file" in printed.err


def test_every_rollout_of_the_split_is_looked_at_whatever_its_seed(cli, tmp_path):
    for split in ("train", "test"):
        options = ("--split", split, "--seed", 7, "--tasks", 3, "--mistake-rate", 0)
        cli("run", "airline", *options, "--out", tmp_path / "logs" / f"{split}.jsonl")
    cli("export", "airline", "--rollouts", tmp_path / "logs", "--out", out := tmp_path / "sft.jsonl")
    assert [json.loads(line)["task_id"] for line in out.read_text().splitlines()] == [f"train-7-{n}" for n in range(3)]
