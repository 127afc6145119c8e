"""The rules that turn figures into ranked findings, each with its evidence, its rollouts and the change to make."""

from callgym.diagnose.audit.findings import agent, groups, reward, trainer, trend
from callgym.diagnose.audit.findings.case import Case
from callgym.diagnose.finding import Finding

_RULES = (
    trend.regression,
    trainer.advantages,
    trainer.mixed_tasks,
    agent.unparsed_calls,
    agent.forged_results,
    agent.harmful_success,
    trend.collapse,
    reward.dark_room,
    reward.sign_conflict,
    reward.flat_reward,
    reward.rewarded_reads,
    reward.rewarded_mistakes,
    reward.misleading_components,
    reward.farmable,
    groups.unscored,
    groups.too_little_data,
    groups.mixed_policies,
    groups.mixed_users,
    reward.narrow_credit,
    reward.length_bias,
    groups.dead_groups,
    agent.fabricated_success,
    agent.retry_storms,
    reward.low_density,
    reward.confounded,
)

_OF_ADVANTAGES = ("dark_room", "sign_conflict", "flat_reward", "length_bias", "narrow_credit")
"""The findings that blame the reward for what the advantages do, which is unjust if the trainer got those wrong."""


def find(case: Case) -> list[Finding]:
    """The findings: a regression first, and then the most severe."""
    findings = [finding for rule in _RULES for finding in rule(case)]
    codes, explained = {finding.code for finding in findings}, set[str]()
    if "no_baseline" in codes:
        explained.add("too_little_data")
    if codes & {"no_baseline", "broken_advantages"} and case.audit.reward.estimator == "logged":
        explained.update(_OF_ADVANTAGES)
    if "mixed_tasks" in codes:
        explained.update(("mixed_users", "mixed_policies"))
    return sorted(
        (finding for finding in findings if finding.code not in explained),
        key=lambda finding: (finding.code != "regression", ("high", "medium", "low").index(finding.severity)),
    )
