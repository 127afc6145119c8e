"""A budget for tools holds in each command, and in whatever plays its rollouts again."""

import json

import pytest

from callgym.trainers.pipeline.config import Config, Evaluation
from callgym.trainers.pipeline.tasks import identity, load_tasks

SHOP = "tests.shop:shop_suite"


@pytest.mark.parametrize("flags", [["--tool-search"], ["--max-tools", "5"]])
def test_a_run_is_replayed_with_its_tools_and_resumed_only_with_its_budget(cli, tmp_path, flags):
    run = ["run", SHOP, "--out", tmp_path / "run.jsonl", "--group", "3", "--mistake-rate", "0.5"]
    assert cli(*run, *flags).code == cli(*run, *flags).code == 0
    assert [cli(command, run[3], "--suite", SHOP).code for command in ("replay", "trace")] == [0, 0]
    for other in ([], ["--max-tools", "6"]):
        refused = cli(*run, *other)
        assert refused.code == 2 and "is from another run" in refused.err


@pytest.mark.slow
def test_workers_play_with_the_budget(cli, tmp_path):
    for workers in "12":
        cli("run", SHOP, "--max-tools", "4", "--tool-search", "--workers", workers, "--out", tmp_path / workers)
    alone, shared = (sorted((tmp_path / workers).read_text().splitlines()) for workers in "12")
    assert alone == shared and [len(json.loads(line)["tools"]) for line in shared] == [4, 4]


def test_list_shows_what_each_task_offers(cli):
    tasks = cli("list", SHOP, "--max-tools", "4", "--tool-search", "--json").json["tasks"]
    assert [(task["tools"], task["search"]) for task in tasks] == [(4, True), (4, False)]


@pytest.mark.parametrize("command", ["list", "check", "run", "export"])
def test_too_small_a_budget_stops_a_command_before_any_work(cli, tmp_path, command):
    out = ["--out", tmp_path / "out.jsonl"] if command in ("run", "export") else []
    refused = cli(command, SHOP, "--max-tools", "4", *out)
    assert refused.code == 2 and "All fit in --max-tools 5. Task cancel" in refused.err
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.slow
def test_training_has_the_budget_in_every_stage_and_in_what_identifies_it():
    tasks = load_tasks(SHOP, Config(tool_search=True, evaluation=Evaluation(suite="retail", tasks=1)), None)
    assert [identity(each)["tool_search"] for each in (tasks.held_out, *tasks.training.values())] == [True] * 4
