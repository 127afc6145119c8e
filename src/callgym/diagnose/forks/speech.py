"""The turns in which the agent spoke to the user, and the values that it named there.

Only values are looked for, such as an id or an amount. No wording is read.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from callgym.rewards.analysis import Analysis
from callgym.rewards.provenance import GIVEN, MAX_TRACED, holds, text_of, values_in
from callgym.rollout import FINAL_REPORT

_NUMBER = re.compile(r"(?<![\w.,:/#-])(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,18})(?:\.\d{1,9})?(?![\w:/%-]|[.,]\d)", re.ASCII)
_LIST_MARKER = re.compile(r"^[ \t#*]{0,8}\d{1,3}[.)]\**(?=\s)", re.MULTILINE)
_NEAR, _FAR = 2 / 3, 1 / 5
"""A figure is clearly, or possibly, a try at another if the smaller is at least this share of the larger."""


class Misstatement(NamedTuple):
    """A value that the agent gave in place of another."""

    turn: int
    value: str
    is_clear: bool
    """Whether it is so like the right value that it can hardly answer another question."""


class Speech:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._calls = analysis, analysis.calls
        self.texts: dict[int, str] = {}
        """The words of each turn that has no call, and of the final report."""
        self.is_dialogue = False
        """Whether the user ever answered the agent's words."""
        turn = -1
        for message in analysis.rollout.messages:
            if message["role"] == "assistant":
                turn += 1
                if not message.get("tool_calls") and (text := text_of(message)):
                    self.texts[turn] = text
            elif message["role"] == "user" and self.texts:
                self.is_dialogue = True
        for at, call in enumerate(self._calls):
            if call.tool == FINAL_REPORT and analysis.talks[at] and call.ok:
                self.texts[call.turn] = str((analysis.arguments[at] or {}).get("message") or "")

    def first_from(self, turn: int) -> int | None:
        """The first turn from this one on that speaks to the user."""
        return min((each for each in self.texts if each >= turn), default=None)

    def first_knowing(self, values: Collection[str]) -> int | None:
        """The first turn that speaks to the user when the agent has been given one of the values."""
        source = self._analysis.sources.of
        return next((turn for turn in self.texts if any(source(each, turn) is not None for each in values)), None)

    def last_naming(self, value: str | None, start: int) -> int | None:
        """The last turn from `start` on that names the value to the user."""
        turns = (turn for turn, text in self.texts.items() if value and turn >= start and holds(text, value))
        return max(turns, default=None)

    def _known_from(self, value: str) -> int | None:
        """The first turn that could use a value from a result. None if the user gave it, or nothing did."""
        source = self._analysis.sources.of(value, self._analysis.turn_count)
        return None if source in (None, GIVEN) else self._calls[source or 0].turn + 1

    def choice_of(self, wrong: Collection[str], right: Collection[str], before: int) -> int | None:
        """The turn that proposed a wrong value straight from a look-up, and so before the user could have asked for it.

        The agent must have kept to it until the turn `before`, and never offered a right one.
        """
        known = {value: turn for value in wrong if (turn := self._known_from(value)) is not None}
        for value, turn in known.items() if right else ():
            texts = [text for each, text in self.texts.items() if turn <= each < before]
            if texts and all(holds(text, value) and not any(holds(text, each) for each in right) for text in texts):
                return self.first_from(turn)
        return None

    def last_shown(self, value: str) -> int | None:
        """The turn of the last call whose result has the value in a field."""
        return next((self._calls[at].turn for at, _ in reversed(self._fields_with(value))), None)

    def misstatement(self, fact: str) -> Misstatement | None:
        """Where the agent gave another value for a fact: one from the same field of a result, or the nearest figure."""
        if fields := {name for _, name in self._fields_with(fact) if name}:
            rivals = (value for _, name, value in self._shown() if name in fields and not _is_same(value, fact))
            return self._only_rival([*dict.fromkeys(rivals)][:MAX_TRACED])
        if not _NUMBER.fullmatch(fact) or not (wanted := _figure(fact)):
            return None
        # No result has it, so it had to be worked out, and figures that were only copied are no try at it.
        copied = {_figure(value) for _, name, value in self._shown() if name and _NUMBER.fullmatch(value)}
        tries = [
            (min(figure, wanted) / max(figure, wanted), turn, text)
            for turn, words in self.texts.items()
            for text in _NUMBER.findall(_LIST_MARKER.sub("", words))[:MAX_TRACED]
            if (figure := _figure(text)) != wanted and figure.is_integer() == wanted.is_integer()
            if figure not in copied
        ]
        for share, turn, text in sorted(tries, key=lambda each: -each[0])[:MAX_TRACED]:
            if share >= _FAR and self._analysis.sources.of(text, turn) != GIVEN:
                return Misstatement(turn, text, share >= _NEAR)
        return None

    def _only_rival(self, rivals: list[str]) -> Misstatement | None:
        """The one turn that names just one of these values. Where many are named, they are a list and no answer."""
        named = (
            (turn, [each for each in rivals if holds(text.replace(",", ""), each)]) for turn, text in self.texts.items()
        )
        single = [(turn, values[0]) for turn, values in named if len(values) == 1]
        return Misstatement(*single[0], False) if len({value for _, value in single}) == 1 else None

    def _fields_with(self, fact: str) -> list[tuple[int, str]]:
        return [(at, name) for at, name, value in self._shown() if _is_same(value, fact)]

    def _shown(self) -> Iterator[tuple[int, str, str]]:
        """Each value in a result, with its call and its field. A bare result, as a calculator's, has no field."""
        for at, call in enumerate(self._calls):
            with suppress(msgspec.DecodeError, RecursionError):
                yield from ((at, *found) for found in values_in(msgspec.json.decode(call.result or "")))


def _figure(number: str) -> float:
    return float(number.replace(",", ""))


def _is_same(value: str, fact: str) -> bool:
    return value.casefold().removesuffix(".0") == fact.casefold().removesuffix(".0")
