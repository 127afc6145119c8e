"""Settling the calls that a log holds as text, by what only the whole log shows: its schemas, and who parsed them."""

from collections.abc import Iterable, Iterator

from callgym.chat.transcript import TextTurn
from callgym.rollout import Rollout, calls_in

_MOST_HELD = 1000


def with_unparsed_marked(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
    """A log's rollouts, in order, with the text marked that has no result and that the log's system took for words.

    That is any call in text where a server parsed the others, and one with no marker where the others have markers. A
    rollout may come before any that shows which holds, so it waits for one.
    """
    held: list[Rollout] = []
    has_parsed = False
    ran: TextTurn | None = None
    for rollout in rollouts:
        has_text = TextTurn in map(type, rollout.messages)
        if ran is None and (has_text or not has_parsed):
            for message in rollout.messages:
                if not isinstance(message, TextTurn):
                    has_parsed = has_parsed or bool(message.get("tool_calls"))
                elif message.results:
                    ran = message
        if not (held or has_text):
            yield rollout
            continue
        held.append(rollout)
        if has_parsed or ran or len(held) >= _MOST_HELD:
            for each in held if has_parsed or ran else ():
                _mark(each, ran)
            yield from held
            held = []
    yield from held


def _mark(rollout: Rollout, ran: TextTurn | None) -> None:
    """`ran` is a call in text that got a result, if the log has one."""
    for message in rollout.messages:
        if isinstance(message, TextTurn) and not message.results:
            message.was_parsed |= ran is None or (message.has_no_marker and not ran.has_no_marker)


def settle(rollout: Rollout) -> None:
    """Read again, in place and with the rollout's tools, the turns whose calls came from text."""
    if TextTurn not in map(type, rollout.messages):
        return
    changed = set()
    for number, turn in enumerate(rollout.turns):
        if isinstance(message := rollout.messages[turn.message], TextTurn):
            rollout.messages[turn.message] = settled = message.settled(rollout.tools)
            if settled != message:
                changed.add(number)
    if changed:
        fresh = [call for call in calls_in(rollout.messages) if call.turn in changed]
        kept = [call for call in rollout.calls if call.turn not in changed]
        rollout.calls = sorted(kept + fresh, key=lambda call: call.turn)
