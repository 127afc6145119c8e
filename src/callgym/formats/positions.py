"""Where a rollout's turns stand in the log that it was read from."""

from collections.abc import Iterable

from callgym.rollout import Message, Rollout


class RenumberedMessages(list[Message]):
    """Messages that a reader has added to or thinned, with each turn's number among the log's own, from 1.

    They are stored as a plain list, so a copy is numbered as the copy is written.
    """

    def __init__(self, messages: Iterable[Message], numbers: Iterable[int]) -> None:
        super().__init__(messages)
        self.numbers = list(numbers)


def message_number(rollout: Rollout, turn: int) -> int | None:
    """The number of a turn's message in its log, from 1. None for a turn of calls over HTTP, which has no message."""
    if isinstance(rollout.messages, RenumberedMessages):
        numbers = rollout.messages.numbers
    else:
        numbers = [number for number, message in enumerate(rollout.messages, 1) if message["role"] == "assistant"]
    return numbers[turn] if turn < len(numbers) else None
