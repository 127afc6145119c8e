"""`level` selects tasks wherever a suite is loaded, and a task is played in its own world."""

import json

import pytest

import callgym
from callgym import CallgymError
from callgym.lab.task_set import TaskSet
from callgym.runner import Scripted
from callgym.trainers.export import demonstrations
from callgym.trainers.gymnasium import SuiteEnv
from tests.sdk import running

TASK = "{id: %s, instruction: Add one., %s reference: [{call: create_customer, arguments: {email: a@example.com}}]}"
LEVELS = {"easy": 1, "plain": None, "hard": 4, "harder": 4, "hardest": 5}


@pytest.fixture
def file(tmp_path):
    tasks = ", ".join(TASK % (id, f"level: {level}," if level else "") for id, level in LEVELS.items())
    (tmp_path / "desk.yaml").write_text(f"services: tests.shop:shop\ntasks: [{tasks}]")
    return tmp_path / "desk.yaml"


@pytest.mark.parametrize("given", ["--level 4,5", "--level 5 --level 4", "--level 4,5,4"])
def test_list_keeps_to_the_levels_and_shows_them(cli, file, given):
    listed = cli("list", file, *given.split(), "--json").json["tasks"]
    assert [(task["id"], task["level"]) for task in listed] == [("hard", 4), ("harder", 4), ("hardest", 5)]


def test_the_size_counts_the_tasks_of_the_levels(file):
    assert [task.id for task in callgym.load(file, level=(4, 5), size=2).tasks] == ["hard", "harder"]


@pytest.mark.parametrize(
    ("suite", "level", "complaint"),
    [
        (None, "2", "desk has no task of level 2. Its levels are: 1, 4, 5."),
        (None, "6", "--level takes numbers from 1 to 5"),
        (None, "1,", "--level takes numbers from 1 to 5"),
        ("tests.shop:shop_suite", "1", "The tasks of shop have no levels, so it takes no --level."),
    ],
)
def test_a_level_that_selects_nothing_is_refused(cli, file, suite, level, complaint):
    printed = cli("list", suite or file, "--level", level)
    assert printed.code == 2 and complaint in printed.err


def test_a_task_file_has_no_sixth_level(file):
    file.write_text(file.read_text().replace("level: 5", "level: 6"))
    with pytest.raises(CallgymError, match=r"tasks\[4\].level"):
        callgym.load(file)


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_run_records_the_level_and_is_extended_by_another(cli, file, tmp_path, workers):
    out = tmp_path / "out.jsonl"
    assert cli("run", file, "--level", 5, "--workers", workers, "--out", out).code == 0
    assert "level 5" in cli("show", out).out
    assert cli("run", file, "--level", "1,5", "--out", out, "--json").json["resumed"] == 1
    assert [each.level for each in callgym.read(out)] == [5, 1]
    assert "outside these tasks" in cli("run", file, "--level", 1, "--out", out).err


def test_check_export_and_gymnasium_keep_to_the_level(cli, file, tmp_path):
    assert cli("check", file, "--level", 4, "--json").json["tasks"] == 2
    cli("export", file, "--level", 1, "--out", tmp_path / "rows.jsonl")
    assert json.loads((tmp_path / "rows.jsonl").read_text())["task_id"] == "easy"
    for suite in (file, callgym.load(file)):
        assert {SuiteEnv(suite, level=5).reset(seed=seed)[1]["task_id"] for seed in range(4)} == {"hardest"}


def test_the_server_lists_a_level_and_starts_its_tasks(file):
    with running(suites=[str(file)]) as client:
        listed = client.send("GET", "/tasks?suite=desk&level=1,5").json["tasks"]
        assert [(task["id"], task["level"]) for task in listed] == [("easy", 1), ("hardest", 5)]
        assert client.start(suite="desk", task="hardest")["tools"]
        assert client.send("GET", "/tasks?suite=desk&level=9").status == 400


@pytest.mark.slow
def test_a_task_of_another_split_and_seed_is_played_in_its_own_world(cli, tmp_path):
    suite = callgym.load("retail", split="test", seed=3, size=2, level=[1, 2])
    rollouts = callgym.run(suite, Scripted(rate=0))
    callgym.write(rollouts, tmp_path / "out.jsonl")
    assert all(each.success for each in rollouts) and cli("replay", tmp_path / "out.jsonl").code == 0
    assert [
        each.level for each in demonstrations(callgym.load("retail", split="test", level=2), rollouts=rollouts)
    ] == [2]
    assert callgym.check("retail", split="test", seed=3, size=2, level=1, contract=True).findings == []
    with running() as client:
        episode = client.start(suite="retail", task=rollouts[0].task_id, seed=rollouts[0].seed)
        for message in (each for each in rollouts[0].messages if each["role"] == "assistant"):
            client.post(f"/episodes/{episode['id']}/step", **message)
        assert client.finish(episode)["success"] is True


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "level"), [((), 1), (("--level", 2), 2)])
def test_the_lab_keeps_to_the_level_and_tests_in_another_world(cli, monkeypatch, flags, level):
    monkeypatch.setattr("callgym.lab.task_set._MAX_DRAWN", 40)
    tasks = TaskSet("slack", levels=flags[1:])
    monkeypatch.setattr("callgym.lab.runs.load_task_set", lambda *given: {("slack", (), flags[1:]): tasks}[given])
    assert {demo.task.level for demo in (*tasks.train, *tasks.test)} == {level}
    assert {demo.task.world for demo in tasks.train} == {callgym.load("slack").world}
    assert {demo.task.world for demo in tasks.test} == {callgym.load("slack", seed=1).world}
    printed = cli("lab", "try", "slack", "--reward", "outcome", "--seeds", 2, "--steps", 1, "--workers", 1, *flags)
    assert all(words in " ".join(printed.out.split()) for words in (f"at level {level}:", "from another world"))


def test_a_task_file_on_a_suites_world_is_not_replayed_once_that_world_has_changed(cli, tmp_path):
    path, out = tmp_path / "mine.yaml", tmp_path / "out.jsonl"
    customer = next(iter(callgym.load("retail").world["users"]))
    read = f"{{call: find_user_id_by_email, arguments: {{email: {customer['email']}}}}}"
    path.write_text(f"world: retail\ntasks: [{{id: a, instruction: Hi, reference: [{read}]}}]")
    [rollout] = callgym.run(callgym.load(path), Scripted(rate=0))
    assert rollout.success and customer["user_id"] in rollout.calls[0].result
    for data_hash, code in ((rollout.data_hash, 0), ("retail-1", 2), (None, 2)):
        rollout.data_hash = data_hash
        callgym.write([rollout], out)
        printed = cli("replay", out, "--suite", path)
        assert (printed.code, "may stand for another task" in printed.err) == (code, bool(code))
