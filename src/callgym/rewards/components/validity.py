"""Components that need no reference: the share of calls that are well formed, valid, or accepted by the API."""

from functools import lru_cache

import msgspec

from callgym.errors import UnavailableError
from callgym.rewards.amounts import Amount, ComponentValue, for_rollout
from callgym.rewards.analysis import Analysis
from callgym.sim.api.arguments import Validator
from callgym.sim.patterns import shown

UNREADABLE = "its arguments are not a JSON object"


def well_formed(analysis: Analysis) -> ComponentValue:
    """The share of calls whose arguments are a JSON object."""
    problems = {at: UNREADABLE if each is None else None for at, each in enumerate(analysis.arguments)}
    return _share_of_calls(analysis, problems)


def schema(analysis: Analysis) -> ComponentValue:
    """The share of calls that are valid by their tool's JSON Schema."""
    if analysis.rollout.tools is None:
        raise UnavailableError("the rollout has no tool schemas (supply them when reading the log, with `tools=`)")
    return _share_of_calls(analysis, {at: schema_problem(analysis, at) for at in range(len(analysis.calls))})


def execution(analysis: Analysis) -> ComponentValue:
    """The share of calls that the API accepted, by the response's body. Injected faults are left out."""
    if analysis.calls and all(call.ok is None for call in analysis.calls):
        raise UnavailableError("the rollout has no results of its calls")
    problems = {
        at: None if call.ok else shown((call.result or "it failed")[:200], 120)
        for at, call in enumerate(analysis.calls)
        if call.ok is not None and analysis.tiers[at] != "fault"
    }
    return _share_of_calls(analysis, problems)


def schema_problem(analysis: Analysis, position: int) -> str | None:
    """Why a call breaks its tool's JSON Schema, if it does. Nothing is executed."""
    call, arguments = analysis.calls[position], analysis.arguments[position]
    if arguments is None:
        return UNREADABLE
    if call.failure == "unknown_tool":
        return "there is no such tool"
    # The simulator has validated it already, against the API's full schema, which may allow more than the tool's.
    if call.changes is not None and call.failure != "schema":
        return None
    if (schema := (analysis.schemas or {}).get(call.tool)) is not None:
        try:
            validator = _validator(msgspec.json.encode(schema))
        except ValueError as error:
            raise UnavailableError(f"the schema of {call.tool} is not valid: {str(error).splitlines()[0]}") from None
        if not validator.is_valid(arguments):
            return " ".join(problem.message for problem in validator.problems(arguments)).removesuffix(".")
    if call.failure == "schema":
        return "its arguments were refused as invalid"
    return "there is no such tool" if schema is None and analysis.schemas is not None else None


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> Validator:
    return Validator(msgspec.json.decode(schema))


def _share_of_calls(analysis: Analysis, problems: dict[int, str | None]) -> ComponentValue:
    # A call to the user, or a search for tools, can lower the share, and never raise it.
    problems = {at: problem for at, problem in problems.items() if problem or not analysis.talks[at]}
    if not problems:
        return for_rollout(0.0, "no call was made")
    amounts = []
    for at, problem in problems.items():
        call = analysis.calls[at]
        note = f"{call.tool}: {problem}" if problem else f"{call.tool} passes"
        amounts.append(Amount(call.turn, 0.0 if problem else 1 / len(problems), note))
    return ComponentValue(amounts)
