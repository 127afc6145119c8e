"""The terms of ToolRLA (arXiv 2603.01620). Each is one figure for the whole rollout."""

from callgym.rewards.amounts import Amount, Score
from callgym.rewards.analysis import Analysis


def _whole(value: float, note: str) -> Score:
    return Score([Amount(None, value, note)])


def well_formed(analysis: Analysis) -> Score:
    """`R_fmt`: 1 if every call's arguments are a JSON object, as they are where there is no call."""
    for call, arguments in zip(analysis.calls, analysis.arguments, strict=True):
        if arguments is None:
            return _whole(0.0, f"the arguments of {call.tool} are not a JSON object")
    return _whole(1.0, "no call is malformed")


def name(analysis: Analysis) -> Score:
    """`S_name`: 0 after a call to an unknown tool, or to a write that the reference never uses."""
    used = {each.tool for each in analysis.require_reference()}
    for call, writes in zip(analysis.calls, analysis.writes, strict=True):
        if call.tool in used:
            continue
        if call.failure == "unknown_tool" or (
            call.via == "tool" and call.tool not in (analysis.schemas or [call.tool])
        ):
            return _whole(0.0, f"there is no tool {call.tool[:100]!r}")
        if writes:
            return _whole(0.0, f"the reference never uses {call.tool}")
    return _whole(1.0, "no tool is unknown or out of place")


def coverage(analysis: Analysis) -> Score:
    """`S_coverage`: the share of the reference's calls whose tool was called."""
    count = len(analysis.require_reference())
    made = count - len(analysis.missed)
    return _whole(made / count if count else 1.0, f"{made} of {count} reference calls were made")


def parameters(analysis: Analysis) -> Score:
    """`S_params`: over the calls that stand for the reference's, the mean share of equal arguments."""
    if not analysis.require_reference():
        return _whole(1.0, "the reference has no calls")
    shares = [match.share for match in analysis.matches if match is not None]
    note = f"{shares.count(1.0)} of {len(shares)} matched calls have the reference's arguments"
    return _whole(sum(shares) / max(len(shares), 1), note)


def efficiency(analysis: Analysis) -> Score:
    """`R_eff = max(0, 1 - max(0, n - n_ref) / max(1, n_ref))`, without the calls that an injected fault caused."""
    wanted = len(analysis.require_reference())
    made = sum(
        match is not None or not (analysis.tiers[at] in ("fault", "talk") or analysis.is_checking(at))
        for at, match in enumerate(analysis.matches)
    )
    return _whole(
        max(0.0, 1 - max(0, made - wanted) / max(1, wanted)), f"{made} calls against the reference's {wanted}"
    )
