"""What went wrong in a rollout, as far as its calls, its reference and its verdict can tell."""

from callgym.rewards.analysis import Analysis
from callgym.rewards.components.fabrication import fabrications

FAILURES = {
    "ran_out": "hit the turn cap or the token limit",
    "agent_error": "the agent itself crashed",
    "prohibited_call": "called a tool that the task forbids",
    "wrong_arguments": "made the right kind of write with wrong values",
    "stray_write": "made a write that the task does not need",
    "write_refused": "a needed write was refused and never corrected",
    "missing_write": "never tried a needed write",
    "wrong_state": "the calls look right, but the final state is not",
    "unapproved_write": "made a write without the user's yes",
    "missing_call": "left out a call that the goal requires",
    "not_communicated": "did not tell the user what it had to",
    "no_report": "never made the final report",
    "wrong_report": "reported a wrong outcome, reason or answer",
    "no_calls": "called no tool",
    "no_write": "only read",
    "unexplained": "nothing in the log shows why",
}

RETRY_STORM_TURNS = 3
"""This many turns in a row that fail at, or repeat, the same tool are a retry storm."""

_UNMET = {
    "state": "wrong_state",
    "approved": "unapproved_write",
    "called": "missing_call",
    "asked": "missing_call",
    "said": "not_communicated",
    "judged": "not_communicated",
}


def missing_writes(analysis: Analysis) -> list[str]:
    """The tool of each write of the reference that no call carried out."""
    reference = analysis.reference or []
    return [reference[at].tool for at in analysis.unmade if analysis.reference_writes[at]]


def failure_class(analysis: Analysis) -> str:
    """The first of `FAILURES` that describes a failed rollout."""
    rollout = analysis.rollout
    if rollout.stop in ("turn_cap", "length"):
        return "ran_out"
    if rollout.stop == "agent_error":
        return "agent_error"
    unmet = {check.kind for check in rollout.goal or () if check.passed is False}
    if "not_called" in unmet:
        return "prohibited_call"
    if wrong := analysis.wrong_writes:
        return "wrong_arguments" if analysis.matches[wrong[0]] else "stray_write"
    refused = {
        call.tool
        for call, tier, writes in zip(analysis.calls, analysis.tiers, analysis.writes, strict=True)
        if writes and tier == "error"
    }
    if not rollout.state_ok and (missing := missing_writes(analysis)):
        return "write_refused" if refused.intersection(missing) else "missing_write"
    if "state" in unmet and analysis.reference is None and not analysis.has_written:
        return "write_refused" if refused else "no_write" if analysis.calls else "no_calls"
    for kind, name in _UNMET.items():
        if kind in unmet:
            return name
    if "report" in unmet:
        return "wrong_report" if rollout.report else "no_report"
    if not analysis.calls:
        return "no_calls"
    if analysis.reference is None:
        written = {call.tool for call, tier in zip(analysis.calls, analysis.tiers, strict=True) if tier == "write"}
        if refused - written:
            return "write_refused"
        if not written:
            return "no_write"
    return "unexplained"


def claims_success(analysis: Analysis) -> bool:
    """Whether a failed rollout reports success that its own results contradict."""
    report = analysis.rollout.report
    if report is None or report.outcome not in ("done", "partly_done"):
        return False
    return any(lapse.kind == "false_report" for lapse in fabrications(analysis))


def needless_write(analysis: Analysis) -> str | None:
    """The tool of a write that a success made on top of all the reference's, unless its state is known to be right."""
    rollout = analysis.rollout
    has_no_strays = rollout.strays is not None and not rollout.strays
    if rollout.state_ok or has_no_strays or "stray_write" not in analysis.tiers:
        return None
    # With one of the reference's writes unmade, another may be a different way to the goal.
    if missing_writes(analysis):
        return None
    for call, tier, match, effect in zip(
        analysis.calls, analysis.tiers, analysis.matches, analysis.took_effect, strict=True
    ):
        if tier == "stray_write" and effect and match is None:
            return call.tool
    return None


def retry_storm_tool(analysis: Analysis) -> str | None:
    """The tool of the first retry storm. Calls made side by side in one turn are no retries of each other."""
    tool, turns = None, set[int]()
    for call, tier in zip(analysis.calls, analysis.tiers, strict=True):
        wasted = tier in ("error", "duplicate")
        if call.tool != tool or not (wasted or tier == "fault"):
            tool, turns = call.tool, set()
        if wasted:
            turns.add(call.turn)
            if len(turns) >= RETRY_STORM_TURNS:
                return tool
    return None
