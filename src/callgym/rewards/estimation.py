"""From the rewards of a batch to advantages, by the estimator and the allocation that a reward names."""

import zlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from callgym import credit
from callgym.credit.baseline import Floats
from callgym.rewards.analysis import Analysis
from callgym.rewards.provenance import text_of
from callgym.rewards.scores import Scores
from callgym.rewards.spec import PER_TURN, Advantage

if TYPE_CHECKING:
    from callgym.rewards.reward import Reward


class Credit(NamedTuple):
    advantage: float
    """The rollout's. From an estimator that gives each turn its own, their mean."""
    turns: Floats


def note_layout(analysis: Analysis, settings: Advantage, scores: Scores) -> None:
    """Keep what the estimator and the allocation will need of a rollout, so that the rollout can be let go."""
    if settings.estimator == "gigpo":
        scores.states = _states(analysis)
    if (name := settings.allocation) == "uniform":
        return
    rollout, turns = analysis.rollout, range(analysis.turn_count)
    given: dict[str, Any]
    if name == "tool_calls":
        given = {"calls": np.isin(turns, [call.turn for call in analysis.calls])}
    elif name == "chain":
        # The verdict rests on the report and the requests for approval too, so they need credit.
        talk = [call.turn for call, tier in zip(analysis.calls, analysis.tiers, strict=True) if tier == "talk"]
        given = {"chain": np.isin(turns, [*analysis.chain_turns, *(talk if analysis.chain_turns else ())])}
    elif name == "visible":
        seen = [call.turn for at, call in enumerate(analysis.calls) if analysis.writes[at] and analysis.took_effect[at]]
        given = {"visible": np.isin(turns, seen) | (np.array(analysis.progress) != 0)}
    else:
        # Seeded by what the rollout did, so that neither its place in a file nor the process changes the draw.
        acts = [rollout.task_id, rollout.agent_seed, *((call.tool, call.arguments) for call in analysis.calls)]
        given = {"progress": analysis.progress, "seed": zlib.crc32(ascii(acts).encode())}
    scores.weights = credit.allocation_weights(name, **given).tolist()
    tokens = [turn.tokens for turn in rollout.turns if turn.tokens is not None]
    scores.tokens = tokens if len(tokens) == len(turns) else None


def _states(analysis: Analysis) -> list[Hashable]:
    """With no fingerprint of the world, a state is the results and user messages seen."""
    states: list[Hashable] = [turn.state for turn in analysis.rollout.turns]
    if len(states) == analysis.turn_count and None not in states:
        return states
    states = []
    seen: set[str] = set()
    for message in analysis.rollout.messages:
        if message["role"] == "assistant":
            states.append(hash(frozenset(seen)))
        else:
            seen.add(text_of(message))
    return states


def advantages(scores: Sequence[Scores], reward: "Reward") -> list[Credit | None]:
    """The credit for each rollout, against the scored ones of its group. None for an unscored rollout."""
    settings = reward.spec.advantage
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for position, each in enumerate(scores):
        if each.total is not None:
            groups[each.group].append(position)
    found: list[Credit | None] = [None] * len(scores)
    by_step: defaultdict[int | None, list[list[int]]] = defaultdict(list)
    for members in groups.values():
        if len(members) > 1 and not (settings.drop_ties and _is_tied([scores[at] for at in members])):
            by_step[scores[members[0]].step].append(members)
        else:
            for at in members:
                found[at] = Credit(0.0, np.zeros(len(scores[at].turn_rewards)))
    for batch in by_step.values():
        estimates = _estimate([[scores[at] for at in members] for members in batch], settings)
        for members, credits in zip(batch, estimates, strict=True):
            for at, each_credit in zip(members, credits, strict=True):
                found[at] = each_credit
    return found


def _is_tied(group: list[Scores]) -> bool:
    """By the outcomes, so that shaping cannot keep a group alive; by the totals where there are no verdicts."""
    judged = all(each.success is not None for each in group)
    return not credit.dapo_keeps(np.array([each.success if judged else each.total for each in group], dtype=float))


def _estimate(batch: list[list[Scores]], settings: Advantage) -> list[list[Credit]]:
    if settings.estimator in PER_TURN:
        return [_per_turn(group, settings) for group in batch]
    if settings.estimator == "gdpo":
        scales = batch[0][0].scales or {}
        # A z-score takes no notice of a weight's size, only of its sign and of a heavier penalty.
        tables = [[[each.weighted.get(name, np.nan) for name in scales] for each in group] for group in batch]
        whole = credit.gdpo(tables, weights=np.abs(list(scales.values())))
    else:
        totals = (np.array([each.total for each in group]) for group in batch)
        is_rloo = settings.estimator == "rloo"
        whole = [credit.rloo(each) if is_rloo else credit.grpo(each, normalize=settings.normalize) for each in totals]
    return [list(map(_spread, group, values.tolist())) for group, values in zip(batch, whole, strict=True)]


def _spread(scores: Scores, advantage: float) -> Credit:
    if scores.weights is None:
        return Credit(advantage, np.full(len(scores.turn_rewards), advantage))
    return Credit(advantage, credit.allocate(advantage, scores.weights, tokens=scores.tokens))


def _per_turn(group: list[Scores], settings: Advantage) -> list[Credit]:
    rewards, ends = [each.turn_rewards for each in group], [each.terminal for each in group]
    given = {"normalize": settings.normalize, "discount": settings.discount, "outcome_weight": settings.outcome_weight}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if settings.estimator == "gigpo":
        rows = credit.gigpo(rewards, ends, [each.states or [] for each in group], **options)
    elif settings.estimator == "mt_grpo":
        rows = credit.mt_grpo(rewards, ends, **options)
    else:
        rows = (credit.gtpo if settings.estimator == "gtpo" else credit.irc_hybrid)(rewards, ends, **options)
    return [Credit(float(row.sum()) / max(len(row), 1), row) for row in rows]
