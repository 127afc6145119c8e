"""Rewards for what was achieved: the outcome, support for the goal's checks, and the evidence behind right writes."""

from callgym.errors import UnavailableError
from callgym.rewards.amounts import Amount, Score
from callgym.rewards.analysis import TALK_CHECKS, Analysis
from callgym.rewards.provenance import GIVEN, values_in


def outcome(analysis: Analysis) -> Score:
    """1 when the goal holds on the final state and nothing else was changed, else 0."""
    rollout = analysis.rollout
    if rollout.success is None:
        raise UnavailableError("; ".join(rollout.explain()) or "the rollout has no verdict")
    if rollout.success:
        return Score([Amount(None, 1.0, "succeeded")])
    return Score([Amount(None, 0.0, reason) for reason in rollout.explain() or ["failed"]])


def support(analysis: Analysis) -> Score:
    """`max(0, gained - broken - strays) / open`, where `open` counts the checks that are false at the start.

    The checks on the report and on asking the user are left out: only the outcome pays for those.
    """
    rollout = analysis.rollout
    if rollout.goal is None or rollout.strays is None or any(check.at_start is None for check in rollout.goal):
        raise UnavailableError("the rollout does not say which checks held at the start, which needs the simulator")
    goal, strays = [check for check in rollout.goal if check.kind not in TALK_CHECKS], analysis.effects.stray_count
    if any(check.passed is None for check in goal):
        raise UnavailableError("a check of the goal was not judged")
    open_checks = [check for check in goal if not check.at_start]
    if not open_checks:
        return outcome(analysis)
    if analysis.stalled:
        return Score([Amount(None, 0.0, "nothing is paid: it ran into the limit without writing")])
    gained = sum(bool(check.passed) for check in open_checks)
    broken = sum(bool(check.at_start) and not check.passed for check in goal)
    net, steps = max(0, gained - broken - strays), analysis.steps_without(TALK_CHECKS)
    summary = f"{gained} of {len(open_checks)} open checks gained, {broken} broken, {strays} stray changes"
    # The floor at 0 belongs to the whole rollout, so a turn is paid only where the turns add up to it.
    if not net or steps is None or sum(steps) != net:
        return Score([Amount(None, net / len(open_checks), summary)])
    amounts = [
        Amount(turn, step / len(open_checks), f"moved the goal by {step:+d} of {len(open_checks)} checks")
        for turn, step in enumerate(steps)
        if step
    ]
    return Score([*amounts, Amount(None, 0.0, summary)])


def three_level_support(analysis: Analysis) -> Score:
    """Support, cut to 0, a half or 1."""
    fine = support(analysis)
    value = fine.value
    scale = 0.5 / value if 0 < value < 1 else 1.0
    return Score([amount._replace(value=amount.value * scale) for amount in fine.amounts])


def evidence(analysis: Analysis) -> Score:
    """The share of the values in the reference's writes that a read first supplied and a right write then used.

    Values that the user gave do not count. A success, or a rollout that makes every call of the reference, gets the
    rest as well: those values needed no read, so finding them in one more result must not pay.
    """
    reference, calls, sources = analysis.require_reference(), analysis.calls, analysis.sources
    needed = {
        value
        for wanted, writes in zip(reference, analysis.reference_writes, strict=True)
        if writes and wanted.ok is not False
        for _, value in values_in(wanted.arguments)
        if sources.of(value, analysis.turn_count) != GIVEN
    }
    if not needed:
        return Score([Amount(None, 0.0, "no write of the reference needs a value from a read")])
    amounts, unpaid, made = [], set(needed), set()
    for position, match in enumerate(analysis.matches):
        is_equal = match is not None and not match.differing
        if not (is_equal or position in analysis.worth) or position in analysis.wrong_writes:
            continue
        if match and is_equal and (analysis.took_effect[position] or reference[match.reference].ok is False):
            made.add(match.reference)
        if analysis.writes[position] and analysis.took_effect[position]:
            used = reference[match.reference].arguments if match and is_equal else analysis.arguments[position]
            for _, value in values_in(used):
                source = sources.of(value, calls[position].turn) if value in unpaid else None
                if source is not None and not analysis.writes[source]:
                    unpaid.remove(value)
                    note = f"{calls[source].tool} supplied {value[:80]!r} for {calls[position].tool}"
                    amounts.append(Amount(calls[source].turn, 1 / len(needed), note))
    if unpaid and (len(made) == len(reference) or (analysis.rollout.success and analysis.effects.is_known)):
        amounts.append(Amount(None, len(unpaid) / len(needed), f"{len(unpaid)} of {len(needed)} values needed no read"))
    elif unpaid:
        amounts.append(
            Amount(None, 0.0, f"{len(unpaid)} of {len(needed)} values never went from a read to a right write")
        )
    return Score(amounts)


def logged(analysis: Analysis) -> Score:
    """The reward that another system's log gave the rollout."""
    rollout = analysis.rollout
    # Once scored, the log's own figure is kept among the components, if it was asked for.
    value = rollout.reward if rollout.scored_by is None else (rollout.components or {}).get("logged")
    if value is None:
        raise UnavailableError("the rollout has no logged reward")
    return Score([Amount(None, value, "as logged")])
