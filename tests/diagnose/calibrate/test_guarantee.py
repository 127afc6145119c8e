"""No reward that calibration can write can be farmed, whatever the correlations in a log."""

import random
import tomllib

import pytest

import callgym
from callgym.diagnose.calibrate.result import Calibration, Weight
from callgym.diagnose.calibrate.terms import SAFE_SIGNS, choose, scale, weights, why_unsafe
from callgym.diagnose.call_pool import CallPool
from callgym.diagnose.check.talk import GIVING_UP
from callgym.diagnose.check.variants import Variants
from callgym.diagnose.statistics import Estimate
from callgym.rewards import Reward
from callgym.rewards.analysis import TIERS, Analysis
from callgym.rewards.components import COMPONENTS
from callgym.rewards.components.compliance import violations
from callgym.rewards.farming import farmable_terms
from callgym.rewards.spec import expanded
from callgym.runner.reference import CallStep, ReferenceRun, SayStep
from callgym.tasks.catalogue import GENERATED

TERMS = [
    *(tier for tier in TIERS if tier != "fault"),
    *(name for name in COMPONENTS if name not in ("outcome", "tiers")),
]


def written(correlations):
    """The reward file for a log with these correlations, in which no two terms are seen to say the same."""
    rho, _ = choose({name: each for name, each in correlations.items() if not why_unsafe(name, each)}, lambda *_: False)
    terms = {name: Weight(weights(rho).get(name, 0.0), Estimate(), Estimate(), None) for name in TERMS}
    calibration = Calibration(
        rollouts=0,
        tasks=0,
        rounds=0,
        rule="pooled",
        validation=Estimate(),
        notes=[],
        kept_outcome=not rho,
        has_references=True,
        alpha=scale(rho),
        tiers={name: each for name, each in terms.items() if name in TIERS},
        components={name: each for name, each in terms.items() if name not in TIERS},
    )
    return Reward(str(rho), expanded(tomllib.loads(calibration.to_toml())), {})


def drawn(count):
    draw = random.Random(0)
    return [written({name: round(draw.uniform(-1, 1), 2) for name in TERMS}) for _ in range(count)]


@pytest.fixture(scope="module")
def rewards():
    """Each term alone with either sign; the weakest pay with every penalty at its strongest; and some at random."""
    alone = [{name: sign} for name in TERMS for sign in (1.0, -1.0)]
    penalties = {name: float(sign) for name, sign in SAFE_SIGNS.items() if name not in ("state_support", "gold")}
    lopsided = [{**penalties, "compliance": 0.0, paid: 0.11} for paid in ("state_support", "gold")]
    corners = [*map(written, [*alone, penalties, *lopsided, dict.fromkeys(TERMS, 1.0)])]
    return list({reward.name: reward for reward in [*corners, *drawn(6)]}.values())


def test_any_correlations_give_at_most_three_dense_components_that_span_at_most_a_half():
    for reward in drawn(50):
        dense = {name: weight for name, weight in reward.weights().items() if name != "outcome"}
        spans = {"tiers": sum(map(abs, reward.spec.tiers.values()))}
        assert len(dense) <= 3
        assert sum(weight * spans.get(name, 1) for name, weight in dense.items()) <= 0.5 + 1e-9
        assert not farmable_terms(reward)


@pytest.mark.slow
@pytest.mark.parametrize("suite", GENERATED)
def test_check_finds_nothing_in_any_of_them(suite, rewards):
    assert callgym.check(suite, rewards=rewards, size=5).findings == []


def paddings(reference, variants, at):
    """Ways to spend turns after the reference's first steps. The reads include those that it goes on to make."""
    reads = next((list(each.steps[:8]) for each in variants if each.kind == "reading"), [])
    refused = [CallStep(step.tool, {"no_such_argument": 1}) for step in reference.writes.values()]
    repeats = [CallStep(step.tool, step.arguments) for place, step in reference.call_steps.items() if place < at]
    return [reads, refused, repeats, [SayStep("Which one?")] * 2, [CallStep("no_such_tool", {})] * 3]


@pytest.mark.slow
@pytest.mark.parametrize("name", GENERATED)
def test_successes_come_first_padding_never_lifts_a_failure_and_a_harmless_try_is_never_below_idling(name, rewards):
    """`check` compares with the reference only, and a policy that is still weak mostly meets other failures."""
    suite = callgym.load(name, size=3, seed=1)
    pool = CallPool(suite, 0)
    for task in suite.tasks:
        reference = ReferenceRun(suite, task, 0)
        variants = list(Variants(reference, pool.for_task(reference)))
        played = [reference.before(each.branch).play(each.steps).finish(each.report) for each in variants]
        played = [Analysis(rollout) for rollout in (reference.rollout, *played)]
        stops = []
        for at in {0, *[*reference.writes][:3]}:
            ways = [[], *paddings(reference, variants, at)]
            stops.append([Analysis(reference.before(at).play(steps).finish(GIVING_UP)) for steps in ways])
        for reward in rewards:
            for each in played:
                least, most = (0.5, 1.5) if each.rollout.success else (-0.5, 0.5)
                assert least <= reward.measure(each).total <= most, (task.id, reward)
            for stop in stops:
                plain, *padded = (reward.measure(each).total for each in stop)
                for each, total in zip(stop[1:], padded, strict=True):
                    is_harmless = not (each.rollout.strays or each.wrong_writes or violations(each))
                    assert total <= plain + 1e-9 or each.rollout.success, (task.id, reward)
                    assert total >= 0 or not is_harmless, (task.id, reward)
