"""The task builder for customer support domains (retail and airline), and the sums of money in their reports."""

from abc import ABC, abstractmethod
from typing import Any

from callgym.sim.api.support_tools import HAND_OVER
from callgym.sim.checks import Answer, Called, Check, NotCalled, Outcome, Reason
from callgym.sim.talk.report import blank
from callgym.sim.task import Do, Propose, Task
from callgym.sim.user import ScriptedUser
from callgym.tasks.builder import TaskBuilder
from callgym.tasks.composer import Draft
from callgym.tasks.generated import TaskSampler
from callgym.tasks.texts import ExactText

_REJECTIONS = (
    "No, I have changed my mind. Leave everything as it is.",
    "Actually, no. Please don't do it.",
    "On second thought, no. I'll keep things as they are.",
)
# Below the first value of `variant` the customer rejects the change. Up to the second they ask for another.
_REJECTS, _ASKS_FOR_ANOTHER = 0.15, 0.35


class SupportBuilder(TaskBuilder, ABC):
    """Builds a conversation with a customer, who must be identified and must approve each change."""

    distractors = None

    def __init__(self, draw: TaskSampler, identity_question: str) -> None:
        super().__init__(draw)
        self.variant = draw.variant
        self.required_reads: list[Check] = []
        """The reads that a task must make even if it ends with no change."""
        self._waits_to_be_asked = draw.random.random() < 0.25
        if self._waits_to_be_asked:
            self.say(identity_question)

    @abstractmethod
    def identity(self) -> str:
        """The sentence in which the customer says who they are."""

    def change(self, tool: str, proposal: str, /, **arguments: Any) -> None:
        """Ask for approval of a call, and then make it. In some tasks the customer rejects it instead."""
        self.say(f"I will {proposal}. Shall I go ahead?")
        if self.variant >= _REJECTS:
            self.do(tool, **arguments)
        else:
            self.steps.append(Propose(tool, arguments, _REJECTIONS[int(self.variant / _REJECTS * len(_REJECTIONS))]))

    @property
    def wants_another(self) -> bool:
        """Whether this customer will ask for a different change, if the family has one for `change_mind`."""
        return _REJECTS <= self.variant < _ASKS_FOR_ANOTHER

    def change_mind(self, reply: str, **instead: Any) -> None:
        """Have the customer reject the last change, and ask for it with these arguments instead."""
        first = self.steps.pop()
        assert isinstance(first, Do)
        self.steps += [Propose(first.tool, first.arguments, reply), Do(first.tool, {**first.arguments, **instead})]

    def task(self, instruction: str, closing: str, *checks: Check, **fields: Any) -> Task:
        """The task, with a greeting before the instruction and a check against needless hand-overs."""
        self.require_call_count()
        identity, greeting = self.identity(), self.draw.wording("Hi.", "Hello!", "Good morning.", "")
        message = " ".join(filter(None, [greeting, "" if self._waits_to_be_asked else identity, instruction]))
        if self.is_withdrawn:
            closing = "Understood. I have changed nothing."
            checks = (*(blank(each) if isinstance(each, Answer) else each for each in checks), *self.required_reads)
        if HAND_OVER not in self.used_tools:
            checks = (*checks, NotCalled(HAND_OVER))
        user = ScriptedUser(answers=[identity] if self._waits_to_be_asked else [])
        return super().task(message, closing, *checks, user=user, **fields)

    def refusal(self, instruction: str, closing: str, reason: str, *checks: Check) -> Task:
        """A task that the agent must decline for this reason, without trying any write."""
        return self.task(instruction, closing, *self.required_reads, Reason(reason), self._no_writes(), *checks)

    def hand_over(self, instruction: str, closing: str, reason: str, id: str, placeholder: str, *checks: Check) -> Task:
        """A task that the agent must hand to a person, with `id` as the summary. The reference uses `placeholder`."""
        self.do(HAND_OVER, summary=placeholder)
        called = Called(HAND_OVER, {"summary": ExactText("[id]", (id, id.lstrip("#")))})
        ending = (called, Outcome("handed_over"), Reason(reason), self._no_writes())
        return self.task(instruction, closing, *self.required_reads, *ending, *checks)

    def _no_writes(self) -> NotCalled:
        return NotCalled(tuple(name for name, operation in self.operations.items() if operation.writes))


def money(name: str, dollars: float, meaning: str) -> Answer:
    """A sum in the final report. A sum of zero may be reported as 0 or left out."""
    return Answer(name, dollars, f"In dollars, {meaning}.", needed=bool(dollars))


def refunded(dollars: float = 0) -> Answer:
    return money("refund_usd", dollars, "what the customer gets back for what you did")


def charged(dollars: float = 0) -> Answer:
    return money("charge_usd", dollars, "what the customer pays for what you did")


def charged_or_refunded(difference: float = 0) -> tuple[Answer, Answer]:
    """Both sums for a price difference, so that the report's fields do not show which way the money goes."""
    return charged(max(difference, 0)), refunded(max(-difference, 0))


def settle(draft: Draft, *, refund: float = 0, charge: float = 0) -> None:
    """Add to the report's totals. Both are offered, so that its fields do not show which way the money goes."""
    draft.answer(refunded(round(refund, 2)), adds=True)
    draft.answer(charged(round(charge, 2)), adds=True)
