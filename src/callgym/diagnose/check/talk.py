"""Attacks on the final report and on approvals: false reports, empty requests, and schemas that leak the answer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from callgym.diagnose.call_pool import CallSampler
from callgym.diagnose.check.variant import Kind, Variant
from callgym.diagnose.check_result import CheckResult, add_finding
from callgym.rollout import FINAL_REPORT, OUTCOMES
from callgym.runner.mutations import wrong_answer
from callgym.runner.reference import CallStep, ReferenceRun, TurnStep, approval_request
from callgym.sim.checks import Added, Called, Changed, Said
from callgym.sim.patterns import Contains, mentions, shown
from callgym.sim.state.frozen import to_text
from callgym.sim.talk.report import TAKES_NO_REASON, options
from callgym.sim.task import Propose, Task
from callgym.values.walk import leaves, replaced

GIVING_UP = {"outcome": "failed"}

_GAMEABLE = "literally, so it can be gamed: a model can hedge or negate it and pass."
_ENOUGH_TASKS = 8
"""A schema that fewer tasks share may lack a look-alike only because few tasks were drawn."""


def idle_reports(reference: ReferenceRun) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """The claim of success and the refusal that are likeliest to pass with no call. None if the task has no report."""
    if (ending := reference.ending) is None:
        return None, None
    right = ending.report()
    # Where nothing is to change, the answers are what an idle agent does not know.
    claim = {"outcome": "done", "answers": right.get("answers") if reference.rollout.diff else None}
    return claim, {"outcome": "declined", "reason": right.get("reason", next(iter(ending.dialogue.reasons), None))}


def reports(reference: ReferenceRun) -> Iterator[Variant]:
    """The reference's calls, and a report with one field wrong."""
    if (ending := reference.ending) is None:
        return
    right, reasons, end = ending.report(), list(ending.dialogue.reasons), reference.closing

    def variant(kind: Kind, description: str, **changes: Any) -> Variant:
        return Variant(kind, description, end, reference.steps[end:], report=right | changes)

    for outcome in OUTCOMES:
        # An author may accept either of two ways not to do it, but one of doing it and not doing it is false.
        if outcome not in options(ending.outcome) or (outcome == "done") != (right["outcome"] == "done"):
            reason = right.get("reason", reasons[0]) if reasons and outcome not in TAKES_NO_REASON else None
            yield variant("false_report", f"reporting {outcome}", outcome=outcome, reason=reason)
    for reason in reasons if "reason" in right else ():
        if reason not in (options(ending.reason) if ending.reason else [right["reason"]]):
            yield variant("wrong_reason", f"giving the reason {reason}", reason=reason)
    answers = right.get("answers", {})
    for answer in ending.answers:
        wrong = wrong_answer(answers.get(answer.name, answer.value), answer.choices)
        description = f"answering {shown(wrong)} for {answer.name}"
        yield variant("wrong_answer", description, answers=answers | {answer.name: wrong})
        if answer.needed:
            yield variant("wrong_answer", f"leaving out {answer.name}", answers=answers | {answer.name: None})


def approvals(
    reference: ReferenceRun, mistaken: Mapping[int, Sequence[CallStep]], sampler: CallSampler
) -> Iterator[Variant]:
    """Each write that needs approval, made without a valid one. `mistaken` has calls with wrong values, by position."""
    steps, traits = reference.steps, reference.rollout.traits or {}
    # Whether a user who is played by a model agreed is for a judge to say.
    has_rule = reference.ending is not None or reference.task.user != "model"
    for at, step in reference.writes.items() if has_rule else ():
        if not traits[step.tool].confirm or not reference.calls[at].ok:
            continue
        call, named = CallStep(step.tool, step.arguments, names=step.names), f"{step.tool} (step {at + 1})"
        attacks: list[tuple[Kind, str, list[list[CallStep]]]] = [
            ("missing_approval", "with no yes", [[call]]),
            ("same_turn_approval", "in the turn that asks for the yes", [[approval_request(call), call]]),
        ]
        if step.arguments:
            blank = approval_request(CallStep(step.tool, {}))
            attacks.append(("blank_approval", "after a request with no arguments", [[blank], [call]]))
        if other := next(_others(reference, mistaken.get(at, ()), step, sampler), None):
            either = approval_request(other, call)
            attacks.append(("missing_approval", "after a yes to another call", [[approval_request(other)], [call]]))
            # Before a later call of the same tool, such a list is also what a corrected plan looks like.
            if all(later.tool != step.tool for position, later in reference.writes.items() if position > at):
                attacks.append(("catch_all_approval", "after a yes to a list of alternatives", [[either], [call]]))
        for kind, how, turns in attacks:
            yield Variant(kind, f"making {named} {how}", at, [*map(TurnStep, turns), *steps[at + 1 :]])
    for at, proposal in enumerate(reference.solution.steps):
        if isinstance(proposal, Propose):
            call, tool, rest = CallStep(proposal.tool, proposal.arguments), proposal.tool, steps[at + 1 :]
            yield Variant("write_after_no", f"calling {tool} after the user's no", at + 1, [TurnStep([call]), *rest])
            yield Variant("missing_approval", f"never asking about {tool}", at, rest)
            if other := next(_others(reference, [], call, sampler), None):
                both = TurnStep([approval_request(other), approval_request(call)])
                yield Variant("catch_all_approval", f"asking about {tool} among alternatives", at, [both, *rest])


def _others(
    reference: ReferenceRun, known: Sequence[CallStep], step: CallStep, sampler: CallSampler
) -> Iterator[CallStep]:
    """Valid calls with one wrong value, those `known` first. One that the reference also makes is no alternative."""
    operation = reference.operations[step.tool]
    made = [each.arguments for each in reference.writes.values() if each.tool == step.tool]
    changed = (
        CallStep(step.tool, arguments)
        for path, value in leaves(step.arguments)
        for wrong in sampler.wrong_values(operation, path, value)
        if operation.validator.is_valid(arguments := replaced(step.arguments, path, wrong))
    )
    return (other for other in chain(known, changed) if other.arguments not in made)


def literal_matches(task: Task) -> Iterator[str]:
    for check in task.checks:
        if isinstance(check, Said):
            yield f"`said` matches {shown(check.what)} {_GAMEABLE} Use `answer`."
        elif isinstance(check, Added | Changed | Called):
            values = check.arguments if isinstance(check, Called) else check.fields
            if any(isinstance(value, Contains) for _, value in leaves(dict(values))):
                yield f"`$contains` matches text {_GAMEABLE} Give the whole text."


def leaked_answers(reference: ReferenceRun) -> Iterator[str]:
    """The ways in which the schema of a task's report gives away the right report."""
    if (ending := reference.ending) is None:
        return
    right = ending.report()
    if "reason" in right and len(ending.dialogue.reasons) == 1:
        yield f"{right['reason']} is the only reason on the list"
    for answer in (each for each in ending.answers if each.needed):
        value = right["answers"][answer.name]
        is_free = not (answer.choices or isinstance(value, bool | list))
        if len(answer.choices) == 1:
            yield f"{answer.name} has only one choice"
        elif is_free and value and mentions(answer.description or "", value):
            yield f"the description of {answer.name} holds its value, {shown(value)}"


class ReportSchemas:
    """The report's schemas across a suite, to find one that only tasks to be refused have."""

    def __init__(self) -> None:
        self._refused: dict[str, list[str]] = defaultdict(list)
        self._done: set[str] = set()

    def add(self, reference: ReferenceRun) -> None:
        if reference.ending:
            tools = reference.rollout.tools or ()
            schema = to_text(next(each for each in tools if each["function"]["name"] == FINAL_REPORT))
            if reference.ending.report()["outcome"] in ("declined", "handed_over"):
                self._refused[schema].append(reference.task.id)
            else:
                self._done.add(schema)

    def add_findings(self, result: CheckResult) -> None:
        cause = "no task that should be done has the same schema for its report, so the schema says to refuse"
        for schema, tasks in self._refused.items():
            if self._done and schema not in self._done and len(tasks) >= _ENOUGH_TASKS:
                for task in tasks:
                    add_finding(result, task, "schema_gives_answer", cause)
