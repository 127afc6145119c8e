"""Components that read the verdict: the outcome, partial credit for the goal's checks, and a logged reward."""

from callgym.errors import UnavailableError
from callgym.rewards.amounts import Amount, ComponentValue, for_rollout
from callgym.rewards.analysis import TALK_CHECKS, Analysis


def outcome(analysis: Analysis) -> ComponentValue:
    """1 when the goal holds on the final state and nothing else was changed, else 0."""
    rollout = analysis.rollout
    if rollout.success is None:
        raise UnavailableError("; ".join(rollout.explain()) or "the rollout has no verdict")
    if rollout.success:
        return for_rollout(1.0, "succeeded")
    return ComponentValue([Amount(None, 0.0, reason) for reason in rollout.explain() or ["failed"]])


def support(analysis: Analysis) -> ComponentValue:
    """Partial credit for the goal's checks: `max(0, gained - broken - strays) / open`.

    `open` counts the checks that are false at the start; with none, this is the outcome.
    The checks on the report and on asking the user are left out: only the outcome pays for those.
    """
    return _partial_credit(analysis, state_only=False) or outcome(analysis)


def state_support(analysis: Analysis) -> ComponentValue:
    """`support`, paid only for the checks on the state, so that a read earns nothing even if the goal requires it."""
    return _partial_credit(analysis, state_only=True) or for_rollout(0.0, "the goal asks for no change")


def _partial_credit(analysis: Analysis, *, state_only: bool) -> ComponentValue | None:
    """None if no check that could be paid is false at the start."""
    rollout = analysis.rollout
    if rollout.goal is None or rollout.strays is None or any(check.at_start is None for check in rollout.goal):
        raise UnavailableError("the rollout does not say which checks held at the start, which needs the simulator")
    goal, strays = [check for check in rollout.goal if check.kind not in TALK_CHECKS], analysis.effects.stray_count
    if any(check.passed is None for check in goal):
        raise UnavailableError("a check of the goal was not judged")
    unpaid = {check.kind for check in goal if state_only and check.kind != "state" and not check.at_start}
    open_checks = [check for check in goal if not check.at_start and check.kind not in unpaid]
    if not open_checks:
        return None
    if analysis.stalled:
        return for_rollout(0.0, "nothing is paid: it ran into the limit without writing")
    gained = sum(bool(check.passed) for check in open_checks)
    broken = sum(bool(check.at_start) and not check.passed for check in goal)
    net, steps = max(0, gained - broken - strays), analysis.steps_without({*TALK_CHECKS, *unpaid})
    summary = f"{gained} of {len(open_checks)} open checks gained, {broken} broken, {strays} stray changes"
    # The floor at 0 belongs to the whole rollout, so a turn is paid only where the turns add up to it.
    if not net or steps is None or sum(steps) != net:
        return for_rollout(net / len(open_checks), summary)
    amounts = [
        Amount(turn, step / len(open_checks), f"moved the goal by {step:+d} of {len(open_checks)} checks")
        for turn, step in enumerate(steps)
        if step
    ]
    return ComponentValue([*amounts, Amount(None, 0.0, summary)])


def support_levels(analysis: Analysis) -> ComponentValue:
    """`support` at three levels: 0 and 1 are kept, and any value between them becomes 0.5."""
    fine = support(analysis)
    value = fine.value
    scale = 0.5 / value if 0 < value < 1 else 1.0
    return ComponentValue([amount._replace(value=amount.value * scale) for amount in fine.amounts])


def logged(analysis: Analysis) -> ComponentValue:
    """The reward that another system's log gave the rollout."""
    rollout = analysis.rollout
    # Scoring overwrites `reward`, so a scored rollout has the logged one only among its components.
    value = rollout.reward if rollout.scored_by is None else (rollout.components or {}).get("logged")
    if value is None:
        raise UnavailableError("the rollout has no logged reward")
    return for_rollout(value, "as logged")
