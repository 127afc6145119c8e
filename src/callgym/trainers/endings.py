"""Reading the final report and the user's approvals from a transcript that no simulator saw."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import msgspec

from callgym.rollout import FINAL_REPORT, TALK_TOOLS, TALKS, Call, Report, Rollout
from callgym.sim.api.arguments import parse_arguments
from callgym.sim.api.comparison import canonical_arguments
from callgym.sim.checks import Answer
from callgym.sim.patterns import Names
from callgym.sim.talk.approvals import Approval, Approvals
from callgym.sim.talk.dialogue import APPROVAL, listed_calls
from callgym.sim.talk.report import is_same_answer, without_nulls


class RightEnding(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A row's `ending`: what a task asks for beyond its reference calls."""

    report: Report
    approvals: list[str] = []
    """The tools whose calls the user must be asked about."""

    @classmethod
    def shown_by(cls, rollout: Rollout) -> "RightEnding | None":
        """The ending that a demonstration shows, or None if its task takes no report."""
        if rollout.report is None:
            return None
        agreed = [call.tool for call in rollout.calls if call.confirmed and call.went_through]
        refused = [each["name"] for call in rollout.calls if call.is_turned_down for each in listed_calls(call)]
        return cls(msgspec.structs.replace(rollout.report, message=None), sorted({*agreed, *refused}))

    def is_met(self, rollout: Rollout) -> bool:
        """Whether a rollout has this report and these approvals. `read_talk` must have seen it first."""
        right, given = self.report, rollout.report
        if given is None or given.outcome != right.outcome or right.reason not in (None, given.reason):
            return False
        asked = {each["name"] for call in rollout.calls for each in listed_calls(call)}
        return (
            all(
                is_same_answer(value, given.answers.get(name), Names(()), Answer.tolerance)
                for name, value in right.answers.items()
            )
            and asked.issuperset(self.approvals)
            and not any(call.confirmed is False and call.ok is not False for call in rollout.calls)
        )


def read_talk(rollout: Rollout, approvals: Sequence[str]) -> None:
    """Set a labelled rollout's report, and whether each call of a tool in `approvals` was approved, in place."""
    traits = dict(rollout.traits or {})
    for call in (each for each in rollout.calls if each.tool in TALK_TOOLS):
        traits[call.tool], call.writes = TALKS, False
        if call.ok is not False:
            _check_talk_call(rollout, call)
    rollout.traits = traits or None
    if approvals:
        _mark_approved(rollout, approvals)


def _check_talk_call(rollout: Rollout, call: Call) -> None:
    """Fail a call that the simulator would refuse, whatever the job's own tool answered, or else keep its report."""
    try:
        arguments = without_nulls(parse_arguments(call.arguments))
    except ValueError:
        call.ok, call.failure = False, "format"
        return
    report = Report.from_arguments(arguments) if call.tool == FINAL_REPORT else None
    if not (report if call.tool == FINAL_REPORT else APPROVAL.validator.is_valid(arguments)):
        call.ok, call.failure = False, "schema"
    elif report and sum(each.turn == call.turn for each in rollout.calls) > 1:
        call.ok, call.failure = False, "rejected"
    else:
        rollout.report = rollout.report or report


def _mark_approved(rollout: Rollout, approvals: Sequence[str]) -> None:
    tools = (*(rollout.tools or ()), *(rollout.found_tools or ()))
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") for tool in tools}

    def key(tool: str, arguments: Mapping[str, Any]) -> Hashable:
        return tool, frozenset(
            canonical_arguments(arguments, schema=schemas.get(tool), rules=None, mode="schema").items()
        )

    ledger = Approvals()
    for position, call in enumerate(rollout.calls):
        agreed = [each for each in listed_calls(call) if each["name"] in approvals and not call.is_turned_down]
        ledger = ledger.added(
            Approval(call.turn, each["name"], key(each["name"], each["arguments"])) for each in agreed
        )
        if call.tool not in approvals or call.failure in ("format", "schema"):
            continue
        try:
            made = key(call.tool, parse_arguments(call.arguments))
        except ValueError:
            made = None
        call.confirmed = ledger.covers(made, call.turn)
        if call.confirmed and call.ok is not False:
            ledger = ledger.used(made, position, call.turn, spent=True)
    for position in ledger.among_alternatives(call.tool for call in rollout.reference or () if call.tool in approvals):
        rollout.calls[position].confirmed = False
