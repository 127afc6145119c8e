"""The built-in reward components. To add one, write its function in this folder and give it a line in `COMPONENTS`."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial

from callgym.rewards.amounts import ComponentValue
from callgym.rewards.analysis import Analysis
from callgym.rewards.components import (
    compliance,
    efficiency,
    evidence,
    fabrication,
    outcome,
    stages,
    tiers,
    toolrla,
    validity,
)


@dataclass(frozen=True)
class Component:
    """A function of a rollout's `Analysis`. It raises `UnavailableError` if the rollout lacks what it needs.

    `callgym show` explains a reward by its notes, so give one with each `Amount`, or with a value of 0.
    """

    compute: Callable[[Analysis], ComponentValue]
    _: KW_ONLY
    audited: bool = False
    """Whether every audit measures how well it predicts success, whichever reward is audited."""
    required: bool = False
    """Whether a rollout is unscored if it cannot be computed. A reward file can override this."""
    charges_waste: bool = False
    """Whether its negative amounts are for wasted calls. `Reward` caps those for a harmless attempt."""


COMPONENTS: Mapping[str, Component] = {
    "outcome": Component(outcome.outcome, required=True),
    "logged": Component(outcome.logged, required=True),
    "support": Component(outcome.support, audited=True),
    "support_levels": Component(outcome.support_levels),
    "state_support": Component(outcome.state_support),
    "gated": Component(stages.gated, audited=True),
    "evidence": Component(evidence.evidence, audited=True),
    "format": Component(validity.well_formed, audited=True),
    "selection": Component(partial(stages.share_passed, "selection"), audited=True),
    "schema": Component(validity.schema, audited=True),
    "values": Component(partial(stages.share_passed, "values"), audited=True),
    "execution": Component(validity.execution, audited=True),
    "state": Component(partial(stages.share_passed, "state"), audited=True),
    "efficiency": Component(efficiency.efficiency, audited=True, charges_waste=True),
    "compliance": Component(compliance.compliance, audited=True),
    "fabrication": Component(fabrication.fabrication, audited=True),
    "tiers": Component(tiers.tiers, charges_waste=True),
    "toolrla_format": Component(toolrla.well_formed),
    "toolrla_name": Component(toolrla.name),
    "toolrla_coverage": Component(toolrla.coverage),
    "toolrla_parameters": Component(toolrla.parameters),
    "toolrla_efficiency": Component(toolrla.efficiency),
}

AUDITED = tuple(name for name, component in COMPONENTS.items() if component.audited)
