"""The reward file: its fields, its presets and short forms, and its validation."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from callgym.credit.allocation import Allocation
from callgym.credit.baseline import Normalize
from callgym.errors import CallgymError, suggestion
from callgym.files.documents import read_document, shaped
from callgym.rewards.components import COMPONENTS
from callgym.rewards.components.custom import Function
from callgym.rewards.components.tiers import CALIBRATED
from callgym.sim.api.comparison import Mode
from callgym.values.walk import leaves

Estimator: TypeAlias = Literal["grpo", "rloo", "gdpo", "mt_grpo", "gtpo", "irc", "gigpo"]
PER_TURN = ("mt_grpo", "gtpo", "irc", "gigpo")
PRESETS = ("outcome", "support", "gated", "toolrla", "toolrla-additive", "irc-naive", "irc", "progressive", "evidence")


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Term(Section, frozen=True):
    """One component of a reward: a built-in one by its name, a user's `function`, or others combined."""

    weight: float = 1.0
    penalty: float | None = None
    """The weight on its negative amounts, if not `weight`."""
    required: bool | None = None
    """Whether a rollout for which it cannot be computed is unscored. By default only `outcome` and `logged` are."""
    function: str | None = None
    product: tuple[str, ...] = ()
    sum: tuple[str, ...] = ()
    mean: tuple[str, ...] = ()
    bounded: bool = False
    """For `tiers`: whether each tier is worth at most its amount, however many calls a rollout makes."""

    @property
    def members(self) -> tuple[str, ...]:
        return self.product or self.sum or self.mean


class Phase(Section, frozen=True):
    """An entry of the schedule, as in Progressive Reward Shaping (arXiv 2512.07478).

    Its weights apply from `step` on, or after a milestone: a batch whose mean of the component `when` is `>= reaches`.
    """

    weights: dict[str, float]
    step: Annotated[int, Meta(ge=0)] | None = None
    when: str | None = None
    reaches: float | None = None


class Advantage(Section, frozen=True):
    estimator: Estimator = "grpo"
    normalize: Normalize = "mean"
    allocation: Allocation = "uniform"
    discount: Annotated[float, Meta(ge=0, le=1)] | None = None
    outcome_weight: float | None = None
    drop_ties: bool = False


class Spec(Section, frozen=True):
    extends: str | None = None
    comparison: Mode = "schema"
    components: dict[str, Term] = {}
    tiers: dict[str, float] = {}
    advantage: Advantage = Advantage()
    schedule: tuple[Phase, ...] = ()


@cache
def read_preset(name: str) -> dict[str, Any]:
    return extended(read_document(Path(__file__).with_name("presets") / f"{name}.toml"), name)


def extended(document: Mapping[str, Any], source: object) -> dict[str, Any]:
    """A document, expanded and merged over the preset that it `extends`."""
    if (base := document.get("extends")) is not None and base not in PRESETS:
        raise CallgymError(f"{source}: extends names {base!r}, which is no preset.{suggestion(str(base), PRESETS)}")
    return merged({} if base is None else read_preset(base), expanded(document))


def split_functions(document: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Function]]:
    """A document without the Python functions that were given as components, and those functions by name."""
    terms, functions = document.get("components"), {}
    if not isinstance(terms, Mapping):
        return dict(document), {}
    plain = dict(terms)
    for name, term in terms.items():
        if callable(term):
            functions[name], plain[name] = term, {}
        elif isinstance(term, Mapping) and callable(term.get("function")):
            functions[name], plain[name] = term["function"], {**term, "function": None}
    return {**document, "components": plain}, functions


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` applied. Tables are merged key by key, and anything else is replaced."""
    result = dict(base)
    for key, value in changes.items():
        old = result.get(key)
        result[key] = merged(old, value) if isinstance(old, Mapping) and isinstance(value, Mapping) else value
    return result


def expanded(document: Any) -> Any:
    """A document with its short forms written in full: `name = 0.5` for a weight, and `soft` as a flat amount."""
    if not isinstance(document, Mapping):
        return document
    document = dict(document)
    if isinstance(terms := document.get("components"), Mapping):
        document["components"] = {
            name: {"weight": term} if isinstance(term, int | float) else term for name, term in terms.items()
        }
    if isinstance(table := document.get("tiers"), Mapping) and "soft" in table:
        document["tiers"] = {"soft_share": 0.0, **table}
    return document


def checked_spec(document: Mapping[str, Any], source: object, functions: Mapping[str, object]) -> Spec:
    """A document as a valid `Spec`. `functions` are the components that were given as Python objects."""
    for section, shape in (("components", Term), ("tiers", float)):
        # msgspec does not name the key of a mapping in its errors.
        for name, value in entries.items() if isinstance(entries := document.get(section), Mapping) else ():
            shaped(value, shape, f"{source}: {section}.{name}")
    spec = shaped(document, Spec, source)
    for problem in _problems(spec, functions):
        raise CallgymError(f"{source}: {problem}")
    return msgspec.structs.replace(spec, tiers={**CALIBRATED, **spec.tiers})


def _problems(spec: Spec, functions: Mapping[str, object]) -> Iterator[str]:
    if not spec.components:
        yield 'it has no components. Add a table such as [components.outcome], or extends = "outcome".'
    # A user's own component may have a built-in one's name, so that a new built-in breaks no stored reward.
    plain = {*COMPONENTS, *spec.components} - {name for name, term in spec.components.items() if term.members}
    for name, term in spec.components.items():
        kinds = sum(map(bool, (term.function, term.product, term.sum, term.mean)))
        if kinds > 1:
            yield f"components.{name} may have only one of function, product, sum and mean."
        if not kinds and name not in COMPONENTS and name not in functions:
            hint = suggestion(name, COMPONENTS)
            yield f'there is no component {name!r}.{hint} Your own needs function = "file.py:name".'
        if term.bounded and (name != "tiers" or kinds or name in functions):
            yield f"components.{name} takes no bounded. Only the built-in tiers do."
        for member in term.members:
            if member not in plain:
                yield f"components.{name} combines {member!r}, which is no single component.{suggestion(member, plain)}"
    for tier in spec.tiers:
        if tier not in CALIBRATED:
            yield f"there is no tier {tier!r}.{suggestion(tier, CALIBRATED)}"
    for number, phase in enumerate(spec.schedule, 1):
        if (phase.when is None) != (phase.reaches is None) or (phase.step is None and phase.when is None):
            yield f"schedule entry {number} needs a step, or both when and reaches."
        for name in (*phase.weights, *filter(None, [phase.when])):
            if name not in spec.components:
                hint = suggestion(name, spec.components)
                yield f"schedule entry {number} names {name!r}, which is not among the components.{hint}"
    steps = [phase.step for phase in spec.schedule if phase.step is not None]
    if steps != sorted(steps):
        yield "the schedule's steps must be in rising order."
    yield from _advantage_problems(spec.advantage)
    # The walker enters lists, not tuples.
    for place, value in leaves(msgspec.to_builtins(spec) | {"schedule": msgspec.to_builtins(list(spec.schedule))}):
        if isinstance(value, float) and not math.isfinite(value):
            yield f"{'.'.join(map(str, place))} must be a finite number."


def _advantage_problems(advantage: Advantage) -> Iterator[str]:
    estimator = advantage.estimator
    if estimator in PER_TURN and advantage.allocation != "uniform":
        yield f"{estimator} gives each turn its own advantage, so it takes no allocation. Use grpo, rloo or gdpo."
    if estimator == "rloo" and advantage.normalize == "std":
        yield 'rloo never divides by the deviation. Set normalize = "mean".'
    if advantage.discount is not None and estimator not in ("gtpo", "irc", "gigpo"):
        yield f"{estimator} takes no discount."
    if advantage.outcome_weight is not None and estimator != "irc":
        yield f"{estimator} takes no outcome_weight."
