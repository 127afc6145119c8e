"""Files that earlier releases wrote open whole. They are in `released/`, beside the folder of real data."""

import gzip
import json
import os
import shutil
import tomllib

import msgspec
import pytest

import callgym
from callgym.errors import UnavailableError
from callgym.rewards import load_reward
from callgym.runner.playback import Playback
from callgym.trainers.pipeline.config import read_config
from tests.formats.test_native import holds
from tests.paths import ROOT


@pytest.fixture
def files(data):
    """`files(pattern)` gives the matching files of every release."""
    folder = data.parent / "released"
    if not folder.is_dir():
        reason = f"No released files at {folder}."
        pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)

    def matching(pattern):
        found = sorted(folder.glob(f"*/{pattern}"))
        assert found, pattern
        return found

    return matching


def rows(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def test_every_released_file_is_of_a_kind_that_is_tested_here(files):
    assert set(files("*")) == {*files("*.jsonl.gz"), *files("reward.toml"), *files("training.toml")}


def test_rollouts_that_are_read_and_written_back_lose_nothing(files, tmp_path):
    for path in files("*.jsonl.gz"):
        warnings = []
        callgym.write(callgym.read(path, warn=warnings.append), tmp_path / "again.jsonl.gz")
        assert warnings == []
        assert holds(rows(tmp_path / "again.jsonl.gz"), rows(path)), path


def test_rollouts_are_audited(files):
    for path in files("*.jsonl.gz"):
        scored = [row["success"] for row in rows(path) if row["success"] is not None]
        assert f"of {len(scored):,} scored rollouts succeeded" in str(callgym.audit(path))


@pytest.mark.filterwarnings("ignore:.*(compliance|fabrication)")
def test_a_reward_scores_its_releases_rollouts_with_every_weight(files):
    for path in files("reward.toml"):
        settings = tomllib.loads(path.read_text(encoding="utf-8"))["components"]
        scored = callgym.score(callgym.read(path.with_name("rollouts.jsonl.gz")), reward=load_reward(path))
        assert {name for each in scored for name, value in each.components.items() if value is not None} >= {*settings}
        for rollout in scored:
            total = sum(each["weight"] * (rollout.components[name] or 0) for name, each in settings.items())
            assert rollout.reward == pytest.approx(total)


def test_a_training_config_loads_with_every_setting(files, tmp_path):
    # It names files of this example, which must be beside it.
    folder = shutil.copytree(ROOT / "examples" / "training", tmp_path.resolve() / "training")
    for path in files("training.toml"):
        config = read_config(shutil.copyfile(path, folder / path.name), None)
        loaded = json.loads(msgspec.json.encode(config).decode().replace(f"{folder}/", ""))
        assert holds(loaded, tomllib.loads(path.read_text(encoding="utf-8")))


CHANGED = "was made with version 1 of airline, and this is version"


@pytest.fixture
def old(files, tmp_path):
    """A file of the first release's rollouts of `airline`, whose tasks have changed since."""
    rollouts = [each for path in files("rollouts.jsonl.gz") for each in callgym.read(path)]
    callgym.write(
        [each for each in rollouts if (each.suite, each.suite_version) == ("airline", 1)], tmp_path / "old.jsonl"
    )
    return tmp_path / "old.jsonl"


@pytest.mark.parametrize(
    "command",
    [
        "replay OLD",
        "trace OLD --samples 2",
        "export airline --tasks 1 --rollouts OLD --out NEW",
        "export airline --tasks 1 --split test --rollouts OLD --out NEW",
        "run airline --tasks 6 --group 4 --force --retry-unscored --out OLD",
    ],
)
def test_a_command_that_would_start_a_changed_task_refuses(cli, old, command):
    before, new = old.read_bytes(), old.with_name("new.jsonl")
    printed = cli(*({"OLD": old, "NEW": new}.get(word, word) for word in command.split()))
    assert (printed.code, printed.err.count(CHANGED)) == (2, 1)
    assert old.read_bytes() == before and not new.exists()


def test_the_audit_and_trace_read_a_changed_tasks_rollouts_without_forks(cli, old):
    result = callgym.audit(old)
    assert any(CHANGED in gap.why for gap in result.not_computed)
    assert result.forks.from_reference == result.forks.rollouts > 0
    assert all(CHANGED in each["unavailable"] for each in cli("trace", old, "--json").json["rollouts"])
    with pytest.raises(UnavailableError, match=CHANGED):
        Playback(callgym.read(old)[0], callgym.load("airline", size=1))


def test_a_changed_tasks_rollouts_are_not_compared_with_new_ones(old):
    new = callgym.run(callgym.load("airline", size=1))
    result = callgym.compare([each for each in callgym.read(old) if each.task_id == new[0].task_id], new)
    assert [each.code for each in result.failures] == ["mismatched_tasks"] and result.metrics["success"] is None
