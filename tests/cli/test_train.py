"""What `train` settles before it needs a trainer. tests/trainers/torch has the rest."""

import copy
import os
import subprocess
import sys
from importlib.metadata import PackageNotFoundError

import msgspec
import pytest

from callgym import CallgymError
from callgym.trainers import trl_version
from callgym.trainers.export import demonstrations
from callgym.trainers.pipeline.config import Config, read_config
from callgym.trainers.pipeline.folder import StageFolder
from callgym.trainers.pipeline.report import measure
from callgym.trainers.pipeline.tasks import identity, load_tasks
from tests.trainers.returns import EXAMPLE, TEST, TRAIN, returns

HELD_OUT = f"evaluation.suite = '{TEST}'\n"


@pytest.fixture
def train(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())

    def run(text, suite=TRAIN):
        (tmp_path / "config.toml").write_text(text)
        printed = cli("train", suite, "--config", tmp_path / "config.toml", "--out", tmp_path / "run")
        assert printed.code == 2 and not printed.out and not (tmp_path / "run").exists()
        return printed.err

    return run


def not_installed(name):
    raise PackageNotFoundError(name)


@pytest.mark.parametrize(
    ("version", "complaint"),
    [
        (not_installed, "Training needs TRL. Install it with: pip install '.[train]'"),
        (lambda _: "1.2.0", "TRL 1.2.0 is installed, and callgym is tested with 1.20 only"),
        (lambda _: "1.21.0.dev0", "pip install 'trl==1.20.*'"),
    ],
)
def test_a_missing_or_unsupported_trl_gets_a_message(train, monkeypatch, version, complaint):
    monkeypatch.setattr(trl_version, "version", version)
    assert complaint in train(f"model = 'm'\n{HELD_OUT}")


def test_another_trl_is_let_through_on_request(monkeypatch):
    monkeypatch.setattr(trl_version, "version", lambda _: "9.0.0")
    with pytest.raises(CallgymError, match="CALLGYM_ANY_TRL=1"):
        trl_version.require_trl()
    monkeypatch.setenv("CALLGYM_ANY_TRL", "1")
    trl_version.require_trl()


def test_the_hubs_telemetry_is_turned_off(train):
    os.environ.pop("HF_HUB_DISABLE_TELEMETRY", None)
    train("")
    assert os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "Name a model"),
        ("model = ", "config.toml"),
        ("modle = 'm'", "Did you mean 'model'?"),
        ("model = 'm'\nstages = ['sft', 'gpro']", "Did you mean 'grpo'?"),
        ("model = 'm'\nstages = ['sft', 'sft']", "names a stage twice"),
        ("model = 'm'\nsft.tasks = 0", "sft.tasks"),
        ("model = 'm'\ngrpo.reward = 'suport'", "support"),
        ("model = 'm'\nchat_template = 'gone.jinja'", "there is no file 'gone.jinja'"),
        ("model = 'm'", "has no splits, so it cannot give 'test'. Name the held-out tasks under [evaluation]"),
        (f"model = 'm'\nevaluation.suite = '{TRAIN}'", "200 of the held-out tasks, such as train-0, are also trained"),
    ],
)
def test_a_bad_config_is_refused(train, text, complaint):
    assert complaint in train(text)


def test_a_misspelt_suite_is_not_put_down_to_its_splits(train):
    said = train("model = 'm'", "airlien")
    assert "Did you mean 'airline'?" in said and "held-out" not in said


def test_files_are_found_beside_the_config_and_the_flag_names_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = read_config(EXAMPLE / "smollm2.toml", "someone/else")
    assert (config.model, config.evaluation.suite, config.grpo.reward) == ("someone/else", TEST, "support")
    assert config.chat_template == str(EXAMPLE / "terse.jinja")


def test_a_generated_suite_holds_out_its_test_split_and_draws_other_tasks_for_grpo():
    few = {name: {"tasks": 2} for name in ("sft", "grpo", "dpo", "evaluation")}
    training, held_out = load_tasks("onboarding", msgspec.convert(few, Config), None)
    ids = {name: {task.id for task in suite.tasks} for name, suite in {**training, "held out": held_out}.items()}
    assert held_out.source["split"] == "test" and not ids["held out"] & (ids["sft"] | ids["grpo"] | ids["dpo"])
    assert not ids["sft"] & ids["grpo"]


def test_a_stages_folder_resumes_from_the_last_whole_checkpoint_under_the_same_settings(tmp_path):
    folder = StageFolder(tmp_path)
    folder.begin({"chat_template_kwargs": None, "trl": {"beta": 0.1}})
    folder.require_settings({"trl": {"beta": 0.2}})
    for step, state in ((9, "{}"), (10, "{}"), (11, "")):
        (tmp_path / f"checkpoint-{step}").mkdir()
        (tmp_path / f"checkpoint-{step}" / "trainer_state.json").write_text(state)
    assert folder.last_checkpoint() == tmp_path / "checkpoint-10"
    folder.require_settings({"trl": {"beta": 0.1}})
    with pytest.raises(CallgymError, match=r"trl\.beta was 0\.1 and is now 0\.2"):
        folder.require_settings({"trl": {"beta": 0.2}})


def test_the_report_calls_a_change_only_where_its_interval_does_and_leaves_the_unscored_out():
    def evaluated(successes, unscored=0):
        rollouts = list(demonstrations(returns(30)))
        for at, rollout in enumerate(rollouts):
            rollout.success = None if at >= 30 - unscored else at < successes
        return rollouts

    stages = measure({"base": evaluated(0), "sft": evaluated(20), "grpo": evaluated(22), "dpo": evaluated(5, 10)})
    assert [each.change and each.change.verdict for each in stages] == [None, "better", "no clear change", "worse"]
    assert stages[0].interval == pytest.approx((0, 1.96**2 / (30 + 1.96**2)), abs=1e-4)
    assert (stages[3].scored, stages[3].unscored, stages[3].success_rate) == (20, 10, 0.25)


def test_the_command_and_export_load_no_trainer():
    code = (
        "import sys, callgym.cli.train, callgym.trainers.export, callgym.trainers.pipeline\n"
        "sys.exit(bool({'torch', 'trl', 'transformers'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_levels_come_from_the_stage_or_the_top_and_are_part_of_a_runs_identity(tmp_path):
    text = "model = 'm'\nlevel = 3\nstages = ['sft', 'grpo']\nevaluation.tasks = 1\nsft.tasks = 1\n"
    (tmp_path / "config.toml").write_text(text + "grpo = {tasks = 2, level = [2, 1]}")
    training, held_out = load_tasks("retail", read_config(tmp_path / "config.toml", None, level=1), None)
    suites = [training["sft"], training["grpo"], held_out]
    assert [[task.level for task in suite.tasks] for suite in suites] == [[1], [1, 2], [1]]
    assert [identity(suite)["level"] for suite in suites] == [[1], [1, 2], [1]]


def test_a_stage_is_not_resumed_on_another_version_of_its_suite(tmp_path):
    suite, folder = copy.copy(returns()), StageFolder(tmp_path)
    folder.begin({"chat_template_kwargs": {}, "sft": identity(suite)})
    folder.model.mkdir()
    folder.require_tasks("sft", suite)
    suite.version += 1
    with pytest.raises(CallgymError, match="made with version 1 of returns, and this is version 2"):
        folder.require_tasks("sft", suite)
