import json
import tomllib

import pytest

import callgym
from callgym import calibrate
from callgym.errors import CallgymError
from callgym.rewards import load_reward
from tests.diagnose.audit.planted import RIGHT, codes, population, rollout

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def planted():
    return population(0, harm=0.9, confounded=True)


def weighted(calibration):
    return {name for name, tier in calibration.tiers.items() if tier.weight}


def test_only_the_planted_tier_gets_a_weight(planted):
    result = calibrate(planted)
    assert weighted(result) == {"stray_write"}
    assert result.tiers["stray_write"].weight < 0
    assert result.validation.above(0)


def test_the_pooled_rule_falls_for_the_difficulty_confound_and_still_charges_nothing_for_reads(planted):
    read = calibrate(planted, rule="pooled").tiers["read"]
    assert (read.pooled.value < -0.3, read.weight) == (True, 0)
    assert "would rank giving up above" in read.why_zero


def pairs(good, bad):
    return [each for task in range(20) for each in (rollout(task, True, **good), rollout(task, False, **bad))]


def test_a_model_that_fails_by_not_reading_is_paid_for_its_write_and_not_for_reading(tmp_path, cli):
    callgym.write(pairs({"reads": 2}, {"reads": 0, "write": None}), log := tmp_path / "log.jsonl")
    printed = cli("calibrate", log, "--out", path := tmp_path / "reward.toml").out
    spec = load_reward(path).spec
    assert [*spec.components] == ["outcome", "tiers"]
    assert {tier for tier, amount in spec.tiers.items() if amount} == {"gold"}
    assert all("it would pay for any read" in text for text in (printed, path.read_text()))


def test_of_two_terms_that_say_the_same_one_is_kept():
    result = calibrate(pairs({}, {"write": {**RIGHT, "colour": "blue"}}))
    assert (weighted(result), result.tiers["soft"].why_zero) == ({"gold"}, "it says the same as gold")


def test_errors_are_not_charged_where_nothing_is_earned_so_that_idling_would_win():
    result = calibrate(pairs({}, {"errors": 1}))
    assert result.kept_outcome
    assert "would rank giving up above" in result.tiers["error"].why_zero


def test_a_log_with_no_reference_is_told_the_option(tmp_path, cli):
    log = pairs({"reference": None}, {"reference": None, "write": None})
    callgym.write(log, tmp_path / "log.jsonl")
    assert "--references" in cli("calibrate", tmp_path / "log.jsonl", "--out", tmp_path / "r.toml").out
    assert calibrate(log).tiers["write"].why_zero.startswith("it would pay for any write")


def test_the_file_loads_carries_its_evidence_and_ranks_every_success_first(planted, tmp_path):
    calibrate(planted).write(path := tmp_path / "reward.toml")
    assert "within task -0." in next(line for line in path.read_text().splitlines() if line.startswith("stray_write"))
    result = callgym.audit(planted, path)
    assert result.advantages.inverted_groups.value == 0
    assert result.tiers["stray_write"].paid < 0
    assert not {"rewarded_reads", "rewarded_mistakes", "sign_conflict"} & set(codes(result))


def test_errors_are_never_paid_for_even_where_they_go_with_success():
    rollouts = [rollout(task, success, errors=int(success)) for task in range(20) for success in (True, False)]
    result = calibrate(rollouts)
    assert (result.tiers["error"].within_task.value, result.tiers["error"].weight) == (pytest.approx(1), 0)
    assert result.kept_outcome


def test_weak_evidence_keeps_the_outcome_reward_and_says_so(tmp_path):
    result = calibrate(population(0, tasks=5, harm=0.9))
    result.write(path := tmp_path / "reward.toml")
    assert result.kept_outcome
    assert path.read_text().startswith("# Kept the outcome reward")
    assert load_reward(path).weights() == {"outcome": 1.0}


@pytest.mark.slow
@pytest.mark.parametrize(("tasks", "group"), [(16, 8), (50, 4)])
def test_with_nothing_planted_false_alarms_are_at_most_5_in_100(tasks, group):
    trials = [calibrate(population(seed, tasks=tasks, group=group, confounded=True)) for seed in range(100)]
    assert sum(not trial.kept_outcome for trial in trials) <= 5


@pytest.mark.slow
def test_a_planted_effect_is_found_in_nearly_every_trial():
    trials = [calibrate(population(seed, harm=0.8, confounded=True)) for seed in range(40)]
    assert sum(trial.tiers["stray_write"].weight < 0 for trial in trials) >= 38
    assert sum(trial.tiers["read"].weight != 0 for trial in trials) <= 2


def test_no_scored_rollouts_is_an_error():
    with pytest.raises(CallgymError, match="no scored rollouts"):
        calibrate([rollout("a", None)])


@pytest.mark.parametrize("fields", [{}, {"reward": 0.7}])
def test_a_log_with_no_verdict_is_an_error_that_names_the_option(fields, tmp_path, cli):
    row = {"task_id": "a", "messages": rollout("a", None).messages, **fields}
    (tmp_path / "log.jsonl").write_text(json.dumps(row) + "\n")
    printed = cli("calibrate", tmp_path / "log.jsonl", "--out", tmp_path / "r.toml")
    assert (printed.code, "--success-key" in printed.err.splitlines()[-1]) == (2, True)
    assert not (tmp_path / "r.toml").exists()


@pytest.mark.slow
def test_the_command_writes_the_file_that_its_document_describes(planted, tmp_path, cli):
    callgym.write(planted, tmp_path / "log.jsonl")
    document = cli("calibrate", tmp_path / "log.jsonl", "--out", tmp_path / "r.toml", "--json").json
    written = tomllib.loads((tmp_path / "r.toml").read_text())
    assert written["tiers"] == {name: tier["weight"] for name, tier in document["tiers"].items()}
    assert "stray_write" in cli("calibrate", tmp_path / "log.jsonl", "--out", tmp_path / "r.toml").out


def test_the_file_to_write_is_checked_before_any_rollout_is_read(planted, tmp_path):
    (path := tmp_path / "reward.toml").write_text("# mine")
    with pytest.raises(CallgymError, match="force=True"):
        calibrate(tmp_path / "missing.jsonl", out=path)
    assert calibrate(planted, out=path, force=True).to_toml() == path.read_text()


def test_with_nothing_to_read_python_is_told_the_keyword_and_the_command_its_flag(tmp_path, cli):
    with pytest.raises(CallgymError, match="`suite=`"):
        calibrate()
    assert "a --suite to collect" in cli("calibrate", "--out", tmp_path / "r.toml").err


def test_the_command_will_not_write_over_a_log(tmp_path, cli):
    printed = cli("calibrate", tmp_path / "log.jsonl", "--out", tmp_path / "log.jsonl")
    assert (printed.code, ".toml" in printed.err) == (2, True)


@pytest.mark.slow
def test_fresh_rollouts_are_collected_each_round(tmp_path, cli):
    options = "--suite", "airline", "--tasks", 40, "--group", 8, "--out", tmp_path / "r.toml", "--json"
    document = cli("calibrate", *options).json
    assert document["rounds"] >= 2
    assert document["rollouts"] == document["rounds"] * 320
    assert document["tiers"]["stray_write"]["weight"] < 0 < document["components"]["state_support"]["weight"]
