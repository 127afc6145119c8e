"""The rules that turn figures into ranked findings, each with its evidence, its rollouts and the change to make."""

from callgym.diagnose.audit.findings import agent, groups, reward, trend
from callgym.diagnose.audit.findings.case import Case
from callgym.diagnose.finding import Finding

_RULES = (
    trend.collapse,
    reward.dark_room,
    reward.sign_conflict,
    reward.flat_reward,
    reward.rewarded_reads,
    reward.rewarded_mistakes,
    reward.misleading_components,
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


def find(case: Case) -> list[Finding]:
    """The findings, most severe first."""
    findings = [finding for rule in _RULES for finding in rule(case)]
    return sorted(findings, key=lambda finding: ("high", "medium", "low").index(finding.severity))
