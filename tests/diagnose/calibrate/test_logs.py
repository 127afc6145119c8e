"""Calibration on real logs and on the scripted agent's."""

import pytest

import callgym
from callgym.errors import CallgymError
from callgym.rewards import load_reward
from callgym.rewards.farming import farmable_terms
from callgym.tasks.catalogue import GENERATED

pytestmark = pytest.mark.slow


def kept(calibration):
    return {name for name, each in (calibration.tiers | calibration.components).items() if each.weight}


def test_a_small_models_training_run_gets_one_component_where_twelve_said_the_same(data, tmp_path):
    released = data.parent / "released" / "a7a418c"
    result = callgym.calibrate(released / "training.jsonl.gz", out=(path := tmp_path / "reward.toml"))
    assert kept(result) == {"gold", "error"}
    assert result.components["state_support"].why_zero == "it says the same as gold"
    for tier in ("read", "message"):
        assert result.tiers[tier].within_task.above(0.4)
        assert result.tiers[tier].why_zero.startswith(f"it would pay for any {tier}")
    findings = callgym.check("retail", rewards=[path, old := released / "reward.toml"], size=4).findings
    assert {(each.reward, each.code) for each in findings} >= {(str(old), "pays_padding")}
    assert str(path) not in {each.reward for each in findings}
    assert {"tiers.read", "tiers.message"} <= farmable_terms(load_reward(old)).keys()


@pytest.mark.parametrize(
    ("files", "rule", "expected"),
    [
        ("tau-airline-gpt-4o*", "within_task", {"gold", "stray_write"}),
        ("tau-airline-gpt-4o*", "pooled", {"soft", "stray_write"}),
        ("tau2-retail-gpt-4.1-mini-*", "within_task", {"gold", "soft", "stray_write"}),
        ("tau2-airline-*", "within_task", {"gold", "stray_write", "error"}),
        ("tau2-retail-gpt-5-nano*", "within_task", set()),
        ("tau2-retail-gpt-5-nano*", "pooled", {"gold", "soft", "stray_write"}),
    ],
)
def test_a_real_log_keeps_the_safe_terms_that_it_supports(files, rule, expected, data, tmp_path):
    result = callgym.calibrate(sorted(data.glob(f"rollouts/{files}")), rule=rule, out=(path := tmp_path / "r.toml"))
    assert kept(result) == expected
    assert callgym.check("airline", rewards=path, size=3).findings == []


def test_each_producers_log_gives_a_safe_reward_or_is_told_how_to_give_a_verdict(data, tmp_path):
    for log in [*data.glob("telecom-rollouts/*"), *data.glob("logs/tau2-telecom/*"), *data.glob("logs/verifiers/*")]:
        try:
            callgym.calibrate(log, out=(path := tmp_path / "r.toml"), warn=len)
        except CallgymError as error:
            assert "`success_key=`" in str(error), log
        else:
            assert not farmable_terms(load_reward(path))


@pytest.mark.parametrize("suite", GENERATED)
def test_the_scripted_agents_log_keeps_partial_credit_once(suite):
    result = callgym.calibrate(callgym.run(callgym.load(suite, size=30), group=8))
    assert len(kept(result) & {"state_support", "gold"}) == 1
