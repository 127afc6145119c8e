"""Which terms of a reward pay for idling or padding, told from its settings alone."""

from collections.abc import Collection, Iterator, Mapping

from callgym.rewards.reward import Reward
from callgym.rewards.spec import Spec, Term

TIER_PAYS: Mapping[str, str] = {
    "read": "any read",
    "message": "any message or question",
    "write": "any write in a task with no reference",
    "stray_write": "writes that the task does not need",
    "error": "calls that fail",
    "duplicate": "repeating a call",
    "fault": "any call that meets an injected fault",
}
"""The padding that a tier pays for if its amount is positive."""

COMPONENT_PAYS: Mapping[str, str] = {
    "format": "any well-formed call, such as a needless read",
    "schema": "any valid call, such as a needless read",
    "execution": "any accepted call, such as a needless read",
    "selection": "calling each tool, whatever the arguments",
    "toolrla_coverage": "calling each tool, whatever the arguments",
    "toolrla_format": "doing nothing",
    "toolrla_name": "doing nothing",
    "toolrla_efficiency": "doing nothing",
}
"""The idling or padding that earns a component in full."""


def farmable_terms(reward: Reward) -> dict[str, str]:
    """`farmable_in` for a loaded reward, whose components may be Python objects."""
    return farmable_in(reward.spec, [name for name in reward.spec.components if not reward.is_built_in(name)])


def farmable_in(spec: Spec, own: Collection[str] = ()) -> dict[str, str]:
    """The terms that pay for idling or padding at some point of the schedule, each with words that follow "pays for".

    A tier is named as in `tiers.read`. A user's own function and `logged` cannot be judged, and are never named. Nor
    is a term that pays once for each of the reference's calls by how right it is, such as `gated`.
    `own` names the components that were given as Python objects.
    """
    found: dict[str, str] = {}
    for name, term in spec.components.items():
        for weight in (term.weight, *(phase.weights[name] for phase in spec.schedule if name in phase.weights)):
            found |= _paying(spec, own, name, term, weight)
    return found


def _paying(spec: Spec, own: Collection[str], name: str, term: Term, weight: float) -> Iterator[tuple[str, str]]:
    penalty = weight if term.penalty is None else term.penalty
    if not term.members:
        yield from _single(spec, own, name, weight, penalty)
        return
    pays = [[what for _, what in _single(spec, own, member, weight, penalty)] for member in term.members]
    # A product is 0 until every member is earned.
    if (all if term.product else any)(pays):
        yield name, " and ".join(dict.fromkeys(what for each in pays for what in each))


def _single(spec: Spec, own: Collection[str], name: str, weight: float, penalty: float) -> Iterator[tuple[str, str]]:
    if name in own or spec.components.get(name, Term()).function:
        return
    if name == "tiers":
        for tier, what in TIER_PAYS.items():
            amount = spec.tiers[tier]
            if amount * (weight if amount > 0 else penalty) > 0:
                yield f"tiers.{tier}", what
    elif name in COMPONENT_PAYS and weight > 0:
        yield name, COMPONENT_PAYS[name]
    elif (name == "efficiency" and penalty < 0) or (name == "toolrla_efficiency" and weight < 0):
        yield name, "wasted calls"
