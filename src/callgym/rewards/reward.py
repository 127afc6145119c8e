"""A reward: a weighted sum of components, a schedule for the weights, and the settings of its advantages."""

import math
from collections.abc import Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from callgym.errors import CallgymError, UnavailableError, suggestion
from callgym.files.documents import read_document
from callgym.rewards.amounts import Amount, ComponentValue, rounded
from callgym.rewards.analysis import Analysis
from callgym.rewards.components import COMPONENTS
from callgym.rewards.components.custom import BrokenComponentError, Function, call_function, import_function
from callgym.rewards.components.tiers import bounded_tiers, tiers
from callgym.rewards.credit_inputs import store_credit_inputs
from callgym.rewards.scores import Scores, Unweighted, add_explanation, group_of
from callgym.rewards.spec import PRESETS, Term, checked_spec, expanded, extended, merged, read_preset, split_functions
from callgym.rollout import NO_VERDICT, Rollout

_REQUIRED = frozenset(name for name, component in COMPONENTS.items() if component.required)
_WASTE = tuple(name for name, component in COMPONENTS.items() if component.charges_waste)


class Reward:
    """Gives one rollout its `Scores`. Made by `load_reward`, and immutable: `changed` and `advanced` make new ones."""

    def __init__(
        self,
        name: str,
        document: Mapping[str, Any],
        functions: Mapping[str, Function],
        folder: Path | None = None,
        reached: frozenset[int] = frozenset(),
    ) -> None:
        """`folder` holds the reward file. `reached` has the schedule's entries that a milestone has activated."""
        self.name, self.spec = name, checked_spec(document, name, functions)
        self._document, self._functions, self._folder, self._reached = document, functions, folder, reached
        self._compute = {key: each.compute for key, each in COMPONENTS.items()}
        is_bounded = self.spec.components.get("tiers", Term()).bounded
        self._compute["tiers"] = partial(bounded_tiers if is_bounded else tiers, table=self.spec.tiers)
        for key, term in self.spec.components.items():
            if key in functions:
                self._compute[key] = partial(call_function, functions[key])
            elif term.function:
                function = import_function(term.function, folder, f"{name}: components.{key}")
                self._compute[key] = partial(call_function, function)
        self._description = {"name": name, **msgspec.json.decode(msgspec.json.encode(self.spec))}
        if "tiers" not in self.spec.components:
            del self._description["tiers"]

    def is_built_in(self, name: str) -> bool:
        """Whether one of this reward's single components is callgym's, and not a user's function of the same name."""
        return name not in self._functions and not self.spec.components[name].function

    def measure(self, rollout: Rollout | Analysis, *, explain: bool = False) -> Scores:
        """One rollout's rewards. With `explain`, also the reasons and each turn's components."""
        analysis = rollout if isinstance(rollout, Analysis) else Analysis(rollout, comparison=self.spec.comparison)
        rollout = analysis.rollout
        if analysis.comparison != self.spec.comparison:
            analysis = Analysis(rollout, comparison=self.spec.comparison)
        scores = Scores(group=group_of(rollout), step=rollout.step, success=rollout.success)
        values: dict[str, ComponentValue] = {}
        if (rollout.error and rollout.error != NO_VERDICT) or rollout.stop == "error":
            scores.unscored = rollout.error or "the episode stopped on an error"
        else:
            values = self._compute_components(analysis, scores)
        if scores.unscored is None:
            has_waste = any(amount.value < 0 for name in _WASTE if name in values for amount in values[name].amounts)
            unweighted = Unweighted(values, analysis.turn_count, caps_waste=has_waste and analysis.is_harmless_gain)
            self.apply_weights(unweighted, scores)
            scores.unweighted = unweighted if self.has_milestones else None
            store_credit_inputs(analysis, self.spec.advantage, scores)
        if explain:
            add_explanation(scores, values, analysis.turn_count)
        return scores

    def _compute_components(self, analysis: Analysis, scores: Scores) -> dict[str, ComponentValue]:
        """The components that can be computed. Sets `components`, `missing` and `unscored` in `scores`."""
        values = {}
        for name, term in self.spec.components.items():
            scores.components[name] = None
            try:
                result = self._combine(analysis, term) if term.members else self._compute[name](analysis)
            except UnavailableError as error:
                scores.missing[name] = str(error)
                if name in _REQUIRED if term.required is None else term.required:
                    scores.unscored = scores.unscored or f"{name} could not be computed: {error}"
            except BrokenComponentError as error:
                scores.missing[name] = str(error)
                scores.unscored = scores.unscored or f"{name} {error}"
            else:
                values[name] = result
                scores.components[name] = result.value
                for part, value in result.parts.items():
                    scores.components[f"{name}.{part}"] = value
        if not values and scores.unscored is None:
            scores.unscored = f"no component could be computed: {next(iter(scores.missing.values()))}"
        return values

    def _combine(self, analysis: Analysis, term: Term) -> ComponentValue:
        """The product, sum or mean of other components. A product belongs to no one turn."""
        members = {name: self._compute[name](analysis) for name in term.members}
        values = {name: member.value for name, member in members.items()}
        scale = 0.0 if term.product else 1.0 if term.sum else 1 / len(members)
        amounts = [
            Amount(turn, value * scale, note and f"{name}: {note}")
            for name, member in members.items()
            for turn, value, note in member.amounts
        ]
        if term.product:
            factors = " * ".join(f"{name} {value:.3g}" for name, value in values.items())
            amounts.append(Amount(None, math.prod(values.values()), factors))
        return ComponentValue(amounts, values)

    def apply_weights(self, unweighted: Unweighted, scores: Scores) -> None:
        """Set the fields of `scores` that depend on the weights: the total, and its split by turn and by component."""
        weights, by_turn, terminal = self.weights(step=scores.step), [0.0] * unweighted.turn_count, 0.0
        weighted = {}
        for name, result in unweighted.values.items():
            weight, penalty = weights[name], self.spec.components[name].penalty
            penalty = weight if penalty is None else penalty
            weighted[name] = [(turn, value * (weight if value >= 0 else penalty)) for turn, value, _ in result.amounts]
        waste_scale = _waste_scale(weighted) if unweighted.caps_waste else 1.0
        for name, amounts in weighted.items():
            subtotal = 0.0
            for turn, value in amounts:
                value *= waste_scale if value < 0 and name in _WASTE else 1.0
                subtotal += value
                if turn is None:
                    terminal += value
                else:
                    by_turn[turn] += value
            scores.weighted[name] = rounded(subtotal)
        scores.total, scores.terminal = rounded(sum(by_turn) + terminal), rounded(terminal)
        scores.turn_rewards = [rounded(value) if value else 0.0 for value in by_turn]
        if self.spec.advantage.estimator == "gdpo":
            scores.scales = weights

    def weights(self, *, step: int | None = None) -> dict[str, float]:
        """Each component's weight at a training step."""
        weights = {name: term.weight for name, term in self.spec.components.items()}
        for at, phase in enumerate(self.spec.schedule):
            if at in self._reached or (phase.step is not None and phase.step <= (step or 0)):
                weights |= phase.weights
        return weights

    def advanced(self, batch: Iterable[Rollout | Scores]) -> "Reward":
        """The reward for the steps after this batch. A milestone that the batch reaches stays reached."""
        pending = [(at, phase) for at, phase in enumerate(self.spec.schedule) if phase.when and at not in self._reached]
        if not pending:
            return self
        measured = [each if isinstance(each, Scores) else self.measure(each) for each in batch]
        reached = self._reached
        for at, phase in pending:
            values = [each.components.get(phase.when or "") for each in measured if each.total is not None]
            known = [value for value in values if value is not None]
            if known and rounded(sum(known) / len(known)) >= (phase.reaches or 0):
                reached |= {at}
        if reached == self._reached:
            return self
        return Reward(self.name, self._document, self._functions, self._folder, reached)

    def changed(self, changes: Mapping[str, Any]) -> "Reward":
        """The same reward with some settings replaced, given as in its file."""
        document, functions = split_functions(expanded(changes))
        document = merged(self._document, document)
        return Reward(self.name, document, {**self._functions, **functions}, self._folder, self._reached)

    def describe(self) -> dict[str, Any]:
        """The name and the settings that are not defaults, as stored in a rollout's `scored_by`."""
        return self._description

    @property
    def divides_by_deviation(self) -> bool:
        return self.spec.advantage.normalize == "std" or self.spec.advantage.estimator == "gdpo"

    @property
    def has_milestones(self) -> bool:
        return any(phase.when for phase in self.spec.schedule)

    def __repr__(self) -> str:
        return f"Reward({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # The other process builds it again, since it must import the user's file from the reward file's folder.
        return Reward, (self.name, self._document, self._functions, self._folder, self._reached)


def _waste_scale(weighted: Mapping[str, list[tuple[int | None, float]]]) -> float:
    """The factor that caps the penalties for waste at half of what a harmless attempt has earned.

    Without the cap, giving up at once, which wastes nothing, would outrank the attempt.
    """
    waste = -sum(value for name in _WASTE for _, value in weighted.get(name, ()) if value < 0)
    earned = sum(value for amounts in weighted.values() for _, value in amounts if value > 0)
    return earned / 2 / waste if 0 < earned / 2 < waste else 1.0


Source: TypeAlias = str | Path | Reward | Mapping[str, Any] | Function


def load_reward(reward: Source = "outcome") -> Reward:
    """A reward from a preset's name, a TOML file, the same settings as a mapping, or one function of a rollout.

    In a mapping, a component may be the function itself.
    """
    if isinstance(reward, Reward):
        return reward
    if callable(reward):
        name = getattr(reward, "__name__", "function")
        return Reward(name, {"components": {name: {}}}, {name: reward})
    if isinstance(reward, Mapping):
        return Reward("custom", *split_functions(extended(reward, "reward")))
    if reward in PRESETS:
        return _preset(reward)
    path = Path(reward)
    if path.suffix.lower() != ".toml":
        hint = suggestion(str(reward), PRESETS)
        raise CallgymError(f"There is no reward {str(reward)!r}.{hint} Give a preset's name or a .toml file.")
    return Reward(str(path), extended(read_document(path), path), {}, path.parent.resolve())


@cache
def _preset(name: str) -> Reward:
    return Reward(name, read_preset(name), {})
