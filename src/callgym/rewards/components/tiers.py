"""The `tiers` component: a fixed reward for each kind of call, from IRC (Modecrua et al., arXiv 2604.02869)."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from callgym.rewards.amounts import Amount, ComponentValue
from callgym.rewards.analysis import Analysis
from callgym.rewards.components.stages import difference

CALIBRATED: Mapping[str, float] = {
    "gold": 1.0,
    "soft": 0.5,
    "soft_share": 0.5,
    "write": 0.0,
    "read": 0.0,
    "stray_write": -0.1,
    "error": -0.1,
    "duplicate": -0.2,
    "message": 0.0,
    "fault": 0.0,
}
"""The paper's calibrated amounts. `write` and `fault` are our additions."""


class _Entry(NamedTuple):
    """An amount, the tier that it is paid as, and its call's position if it has a call."""

    tier: str
    position: int | None
    amount: Amount


def tiers(analysis: Analysis, table: Mapping[str, float] = CALIBRATED) -> ComponentValue:
    """`r[k] = sum(table[tier(c)] for each call c of turn k)`, or `table["message"]` for a turn with no call.

    A `soft` call gets `soft + soft_share * share`, where `share` of its arguments equal the reference's.
    """
    return ComponentValue([entry.amount for entry in _entries(analysis, table)])


def bounded_tiers(analysis: Analysis, table: Mapping[str, float]) -> ComponentValue:
    """The tiers, with each worth at most its amount in the table, however many calls a rollout makes.

    `gold` is paid for the share `max(0, right - wrong) / wanted` of the reference's writes, so that trying every value
    does not pay. Each other tier counts once. A wrong write earns nothing, and only it can take the sum below 0: other
    penalties take at most half of what was earned, so that doing nothing never outranks an attempt that did no harm.
    """
    entries, wrong = list(_entries(analysis, table)), set(analysis.wrong_writes)
    right = sum(share for at, share in analysis.worth.items() if at not in wrong)
    gold = max(0.0, right - len(wrong)) / right / max(right, analysis.wanted_writes) if right else 0.0
    harm = Counter(tier for tier, at, amount in entries if at in wrong and amount.value < 0)
    counts = Counter(tier for tier, at, amount in entries if at not in wrong and amount.value)
    charged, others = [], []
    for tier, at, amount in entries:
        if at in wrong:
            charged.append(_scaled(amount, 1 / harm[tier] if amount.value < 0 else 0.0))
        else:
            others.append(_scaled(amount, gold if tier == "gold" else 0.0 if harm[tier] else 1 / max(counts[tier], 1)))
    earned = sum(each.value for each in others if each.value > 0)
    waste = -sum(each.value for each in others if each.value < 0)
    others = [_scaled(each, min(1.0, earned / 2 / waste)) if each.value < 0 else each for each in others]
    if right and wrong and table["gold"]:
        charged.append(Amount(None, 0.0, "each wrong write takes back what a right one earns"))
    return ComponentValue(others + charged)


def _scaled(amount: Amount, factor: float) -> Amount:
    return amount._replace(value=amount.value * factor + 0.0)


def _entries(analysis: Analysis, table: Mapping[str, float]) -> Iterator[_Entry]:
    for position, (call, tier, match) in enumerate(zip(analysis.calls, analysis.tiers, analysis.matches, strict=True)):
        if tier == "talk":
            continue
        value, note, worth = table[tier], f"{call.tool} is {tier}", analysis.worth.get(position)
        if worth is not None and tier in ("gold", "fault"):
            note = note if tier == "gold" else f"{call.tool} met a fault, but its write went through and counts"
            note += "" if worth == 1 else f", and does the work of {worth:.3g} of the reference's writes"
            tier, value = "gold", table["gold"] * worth
        elif tier == "soft" and match is not None:
            value += table["soft_share"] * match.share
            note += f": {difference(analysis, position)}"
        elif tier == "fault" and match is not None and match.share:
            tier, value = "soft", 0.0 if analysis.effects.is_met else table["soft"] + table["soft_share"] * match.share
            note = f"{call.tool} met a fault, but its write went through and counts"
        elif tier == "write" and analysis.reference is not None:
            value, note = 0.0, f"{call.tool} takes a write back, or was taken back"
        elif tier == "write":
            note += ": with no reference, right and wrong writes cannot be told apart"
        yield _Entry(tier, position, Amount(call.turn, value, note))
    if skipped := analysis.worth.get(None):
        note = "it reached the goal without the reference's writes"
        yield _Entry("gold", None, Amount(None, table["gold"] * skipped, note))
    if table["message"]:
        for turn, each in enumerate(analysis.turn_tiers):
            if each == ["message"]:
                yield _Entry("message", None, Amount(turn, table["message"], "a message"))
