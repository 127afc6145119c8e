"""The sums of money in the reports of the customer support suites, retail and airline."""

from callgym.sim.checks import Answer
from callgym.tasks.composer import Draft


def money(name: str, dollars: float, meaning: str) -> Answer:
    """A sum in the final report. A sum of zero may be reported as 0 or left out."""
    return Answer(name, round(dollars, 2), f"In dollars, {meaning}.", needed=bool(round(dollars, 2)))


def settle(draft: Draft, *, refund: float = 0, charge: float = 0) -> None:
    """Add to the report's totals. Both are offered, so that its fields do not show which way the money goes."""
    draft.answer(money("refund_usd", refund, "what the customer gets back for what you did"), adds=True)
    draft.answer(money("charge_usd", charge, "what the customer pays for what you did"), adds=True)
