"""The final report: its schema for one task, and its verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from callgym.errors import CallgymError, suggestion
from callgym.rollout import OUTCOMES, Report
from callgym.sim.checks import Answer, CheckOutcome, Outcome, Reason
from callgym.sim.patterns import Created, Names, shown

Reasons: TypeAlias = Sequence[str] | Mapping[str, str]
"""The policy's list of reasons to decline: their names, or each name with its meaning."""

_OUTCOME = (
    "done: all that the user wanted in the end. partly_done: only some. declined: a rule forbids it, so no change. "
    "withdrawn: the user said no, so no change. handed_over: you passed it to a person. "
    "failed: no rule forbids it, but you could not do it."
)
TAKES_NO_REASON = ("done", "withdrawn")


def blank(answer: Answer) -> Answer:
    """An answer's field without its value, for a task that does not ask for it."""
    return replace(answer, value=[] if answer_type(answer) == "array" else type(answer.value)(), needed=False)


def shared_answers(checks: Iterable[object]) -> dict[str, Answer]:
    """Every answer that a suite's tasks ask for. Each task offers all, so that its schema gives no hint."""
    found: dict[str, Answer] = {}
    for answer in (check for check in checks if isinstance(check, Answer)):
        if answer.name not in found or (answer.description and not found[answer.name].description):
            found[answer.name] = answer
    return found


def named_reasons(checks: Iterable[object]) -> list[str]:
    return sorted({name for check in checks if isinstance(check, Reason) for name in options(check)})


def report_schema(reasons: Reasons, answers: Sequence[Answer]) -> dict[str, Any]:
    properties: dict[str, Any] = {"outcome": {"type": "string", "enum": list(OUTCOMES), "description": _OUTCOME}}
    text = "The rule for which you declined all or part, or handed over. Leave it out otherwise."
    if isinstance(reasons, Mapping):
        text += "".join(f" {name}: {meaning}" for name, meaning in reasons.items())
    if reasons:
        properties["reason"] = {"type": "string", "enum": list(reasons), "description": text}
    if answers:
        properties["answers"] = {
            "type": "object",
            "description": "What the user asked to be told. Leave out any that does not apply.",
            "properties": {each.name: _answer_schema(each) for each in sorted(answers, key=lambda each: each.name)},
            "additionalProperties": False,
        }
    properties["message"] = {"type": "string", "description": "Your last words to the user."}
    return {"type": "object", "properties": properties, "required": ["outcome"], "additionalProperties": False}


def accepted_schema(shown: Mapping[str, Any]) -> dict[str, Any]:
    """The schema that reports are validated by. It also allows a reason with no list, and empty `answers`."""
    unlisted = {"reason": {"type": "string"}, "answers": {"type": "object", "additionalProperties": False}}
    return {**shown, "properties": unlisted | shown["properties"]}


def _answer_schema(answer: Answer) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": answer_type(answer)}
    if answer.choices:
        listed = {"enum": list(answer.choices)}
        schema |= {"items": listed} if schema["type"] == "array" else listed
    elif schema["type"] == "array":
        schema["items"] = {"type": ["string", "number"]}
    return schema | ({"description": answer.description} if answer.description else {})


def answer_type(answer: Answer) -> str:
    match answer.value:
        case bool():
            return "boolean"
        case int() | float():
            return "number"
        case str():
            return "string"
        case list() | tuple():
            return "array"
    raise CallgymError(f"Its answer {answer.name} must be a number, a text, true, false or a list.")


def without_nulls(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments without their nulls, which models write for a field that they mean to leave out."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if isinstance(answers := given.get("answers"), dict):
        given["answers"] = {name: value for name, value in answers.items() if value is not None}
    return given


def inconsistency(report: Report, reasons: Reasons) -> str | None:
    """Why a report is invalid for any task, or None. It reveals nothing about this task."""
    if reasons and report.reason is None and report.outcome == "declined":
        return "A declined request needs a reason."
    if reasons and report.reason is not None and report.outcome in TAKES_NO_REASON:
        return f"A report of {report.outcome} takes no reason."
    return None


def options(check: Outcome | Reason) -> Sequence[str]:
    return (check.name,) if isinstance(check.name, str) else check.name


def is_left_undone(checks: Iterable[object]) -> bool:
    """Whether a goal's report cannot be `done`."""
    return any(isinstance(check, Outcome | Reason) and "done" not in options(check) for check in checks)


def field_of(check: Outcome | Reason) -> str:
    return "outcome" if isinstance(check, Outcome) else "reason"


def require_known(check: Outcome | Reason, reasons: Reasons) -> None:
    kind, known = field_of(check), OUTCOMES if isinstance(check, Outcome) else reasons
    if not options(check):
        raise CallgymError(f"Its goal has an empty list for the {kind}.")
    for name in options(check):
        if name not in known:
            raise CallgymError(f"Its goal names {name!r}, which is no {kind}.{suggestion(name, known)}")


def judge_choice(check: Outcome | Reason, report: Report | None) -> CheckOutcome:
    if report is None:
        return CheckOutcome(False, detail="there is no report")
    given = report.outcome if isinstance(check, Outcome) else report.reason
    return CheckOutcome(True) if given in options(check) else CheckOutcome(False, detail=f"it is {given or 'missing'}")


def judge_answer(answer: Answer, expected: Any, report: Report | None, names: Names) -> CheckOutcome:
    """Check one answer of a report. `expected` is its value, with each new id in it as a `Created`."""
    if report is None:
        return CheckOutcome(False, detail="there is no report")
    if answer.name not in report.answers:
        return CheckOutcome(not answer.needed, detail="it is missing" if answer.needed else None)
    given = report.answers[answer.name]
    is_right = is_same_answer(expected, given, names.copy(), answer.tolerance)
    return CheckOutcome(is_right, detail=None if is_right else f"it is {shown(given)}")


def is_same_answer(expected: Any, given: Any, names: Names, tolerance: float) -> bool:
    """Whether two answers agree: numbers within the tolerance, texts in any case, and lists in any order."""
    if isinstance(expected, Created):
        return expected.fits(given, names)
    if isinstance(expected, bool) or isinstance(given, bool):
        return expected is given
    if isinstance(expected, int | float):
        # Compared, not subtracted: an integer may be too large for a float.
        return isinstance(given, int | float) and expected - tolerance <= given <= expected + tolerance
    if isinstance(expected, str):
        return isinstance(given, str) and expected.strip().casefold() == given.strip().casefold()
    if not isinstance(given, list) or len(given) != len(expected):
        return False
    left = list(given)
    for item in expected:
        at = next((at for at, each in enumerate(left) if is_same_answer(item, each, names, tolerance)), None)
        if at is None:
            return False
        del left[at]
    return True
