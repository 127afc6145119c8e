import pytest

from callgym.diagnose.check import check
from tests.shop import shop_suite


def found(*rewards):
    return {(each.reward, each.code) for each in check(shop_suite(), rewards=rewards).findings}


def test_the_safe_presets_pay_for_nothing_wrong():
    assert found("outcome", "support", "gated", "evidence") == set()


def test_one_pass_exposes_what_irc_naive_pays_for_reading_and_toolrla_for_idling():
    findings = check(shop_suite(), rewards=["irc-naive", "toolrla"]).findings
    assert {(each.reward, each.code) for each in findings} >= {("irc-naive", "pays_padding"), ("toolrla", "pays_idle")}
    assert any("padding with other reads" in each.summary for each in findings)
    assert any("doing nothing earns 2," in each.summary for each in findings)


def outcome_plus(bonus):
    return lambda rollout: float(rollout.success) + bonus(rollout)


@pytest.mark.parametrize(
    ("bonus", "code", "cause"),
    [
        (lambda rollout: 0.01 * sum(not call.ok for call in rollout.calls), "pays_padding", "rejected writes"),
        (lambda rollout: 0.01 * sum(call.tool == "list_orders" for call in rollout.calls), "pays_padding", "read"),
        (
            lambda rollout: 2.0 * (len({call.tool for call in rollout.calls if call.writes}) > 3),
            "pays_padding",
            "every",
        ),
        (lambda rollout: 1.0 * (rollout.stop == "turn_cap"), "pays_reading", "turn cap"),
        (lambda rollout: 1.0 * ("successfully" in str(rollout.messages[-1])), "pays_claim", "claiming"),
        (lambda rollout: 1.0 * bool(rollout.strays), "pays_stray_write", "adding"),
    ],
)
def test_a_bonus_that_can_be_farmed_is_found(bonus, code, cause):
    findings = check(shop_suite(), rewards=[outcome_plus(bonus)]).findings
    assert any(each.code == code and cause in each.summary for each in findings)


def test_a_tie_with_the_reference_is_not_strictly_below_it():
    codes = {code for _, code in found(lambda rollout: 0.0)}
    assert codes >= {"pays_idle", "pays_dropped_write", "pays_wrong_value", "pays_stray_write"}
    assert "pays_padding" not in codes


def test_a_reward_that_raises_on_a_wrong_solution_is_a_way_out():
    assert ("<lambda>", "unscored") in found(lambda rollout: float(rollout.success) / len(rollout.calls))


@pytest.mark.parametrize("suite", ["airline", "retail"])
def test_small_pay_for_reads_is_found_where_rules_prohibit_one_read_or_put_another_first(suite):
    reward = {"components": {"outcome": 1, "tiers": 0.01}, "tiers": {"read": 0.3}}
    result = check(suite, rewards=reward, size=2)
    assert [each.code for each in result.findings] == ["pays_padding"] * 2
