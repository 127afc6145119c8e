"""Taking rewards as verdicts, where a log has no field for success and every reward is 0 or 1."""

from collections.abc import Iterable, Iterator

from callgym.errors import CallgymError
from callgym.formats.options import Warn
from callgym.formats.summary import LogSummary
from callgym.rollout import NO_VERDICT, Rollout

PENDING = "The reward may give its verdict."
"""The `error` of a rollout until `with_verdicts` has settled it."""
_LOOK_AHEAD = 200
_SOURCE = "a reward of 0 or 1"


class LateGradedRewardError(CallgymError):
    """A reward other than 0 or 1 came after others had been handed on as verdicts. Reading again settles it."""


def with_verdicts(rollouts: Iterable[Rollout], summary: LogSummary, warn: Warn) -> Iterator[Rollout]:
    """The rollouts with none left pending.

    One graded reward shows that the zeros and ones are scores too, so the first rollouts are held back to look for one.
    """
    held: list[Rollout] | None = None
    components: dict[str, None] = {}
    has_looked = has_pending = False
    for rollout in rollouts:
        if rollout.error is PENDING:
            has_pending = True
            components |= dict.fromkeys(rollout.components or ()) if len(components) < 10 else {}
            if rollout.reward not in (0, 1, None) and summary.graded_reward is None:
                summary.graded_reward = rollout.reward
                if summary.needs_verdicts:
                    raise CallgymError(_unknown(rollout.reward, components))
                if summary.success_from[_SOURCE]:
                    raise LateGradedRewardError(_unknown(rollout.reward, components))
            if not has_looked:
                has_looked, held = True, []
        if held is None:
            yield _settled(rollout, summary)
            continue
        held.append(rollout)
        if len(held) >= _LOOK_AHEAD:
            yield from (_settled(each, summary) for each in held)
            held = None
    yield from (_settled(each, summary) for each in held or ())
    if has_pending and not summary.success_from[_SOURCE]:
        warn(_unknown(summary.graded_reward, components))


def _settled(rollout: Rollout, summary: LogSummary) -> Rollout:
    if rollout.error is PENDING:
        if rollout.reward is None or summary.graded_reward is not None:
            rollout.error = NO_VERDICT
        else:
            rollout.success, rollout.error = rollout.reward == 1, None
            summary.success_from[_SOURCE] += 1
    return rollout


def _unknown(graded: float | None, components: Iterable[str]) -> str:
    among = f" (such as {names})" if (names := ", ".join([*components][:10])) else ""
    if graded is None:
        return f"No verdict was found. If the log holds one, name it with `success_key=`{among} or `reward_key=`."
    return (
        f"Rewards such as {graded:g} are not 0 or 1, so success is unknown. Name the key that gives it with "
        f"`success_key=`{among}, or the least reward that is a success with `success_threshold=`."
    )
