import json
import os
import socket
import subprocess
import sys

import pytest

import callgym
from tests.paths import ROOT
from tests.trainers.returns import TRAIN
from tests.trainers.torch.two_processes import train, train_by_curriculum


def run_two(arguments_for):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    if sys.platform == "linux":
        shared["GLOO_SOCKET_IFNAME"] = "lo"
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", *map(str, arguments_for(rank))],
            cwd=ROOT,
            env={**os.environ, **shared, "RANK": str(rank), "LOCAL_RANK": str(rank)},
        )
        for rank in range(2)
    ]
    try:
        assert [process.wait(600) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()


def test_a_group_split_between_two_processes_gives_the_update_of_one_process(tmp_path):
    run_two(lambda rank: ["tests.trainers.torch.two_processes", tmp_path, rank, "train"])
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    alone = train(tmp_path / "alone", 6)

    assert first["advantages"] + second["advantages"] == alone["advantages"] == [0.5, -0.5, 1, -1, -0.5, 0.5]
    assert first["weights"] == second["weights"] == pytest.approx(alone["weights"], abs=1e-7)
    assert callgym.read(tmp_path / "rollouts") == callgym.read(tmp_path / "alone" / "rollouts")


def test_the_curriculum_draws_mixed_levels_alike_in_two_processes_in_one_and_after_a_resume(tmp_path):
    run_two(lambda rank: ["tests.trainers.torch.two_processes", tmp_path, rank, "train_by_curriculum"])
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    train_by_curriculum(tmp_path / "alone", 6, steps=4)
    resumed = train_by_curriculum(tmp_path / "alone", 6, checkpoint=str(tmp_path / "alone" / "checkpoint-3"))

    rollouts = callgym.read(tmp_path / "rollouts")
    assert first["state"] == second["state"] == resumed["state"]
    assert [each.id for each in rollouts] == [each.id for each in callgym.read(tmp_path / "alone" / "rollouts")]
    assert [each.success for each in rollouts[1::2]] == [each.level == 2 for each in rollouts[1::2]]
    assert sum(each.level == 2 for each in rollouts[6::2]) >= 12
    share = sum(each.level == 2 for each in rollouts[:6]) / 6
    assert (first["log"]["callgym/mixed_groups"], first["log"]["callgym/level"]) == pytest.approx((share, 1 + share))


def test_the_whole_pipeline_runs_on_two_processes(tmp_path, config):
    config.write_text(config.read_text().replace("[trl]\n", '[trl]\nddp_backend = "gloo"\n'))
    config.write_text(config.read_text().replace("[grpo]\n", "[grpo]\ncurriculum = true\n"))
    run_two(lambda _: ["callgym", "train", TRAIN, "--config", config, "--out", tmp_path / "run"])
    report = json.loads((tmp_path / "run" / "report.json").read_text())
    assert report["device"] == "2 x cpu" and [stage["scored"] for stage in report["stages"]] == [3] * 4
    assert len(callgym.read(tmp_path / "run" / "grpo" / "rollouts")) == 16
    assert json.loads((tmp_path / "run" / "grpo" / "checkpoint-2" / "curriculum.json").read_text())["draws"] == 2
