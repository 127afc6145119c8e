"""Patterns that match what an agent writes into a record: a text that the request dictates, or a file."""

import csv
import itertools
import json
import re
from collections.abc import Callable
from typing import Any

from callgym.sim.patterns import NUMBER, Names, Pattern, shown
from callgym.sim.state.frozen import same

_BLANK = re.compile(r"\[([a-z][a-z_ ]*)\]")
_SUM = re.compile(rf"(\$?)({NUMBER.pattern})")
_MARKUP = str.maketrans("\u2019", "'", '*_`"\u201c\u201d\\')


class Dictated(Pattern):
    """A pattern for something that the agent must write. `text` is what the reference writes."""

    text: str


class ExactText(Dictated):
    """Matches a text that the request dictates, with blanks filled in: `ExactText("Paid [the amount].", "$855")`.

    There is a value for each blank in turn, or a tuple of its spellings. Case, spacing, emphasis, a last full stop,
    thousands commas and `.00` after a sum make no difference. Any extra word fails, so an agent cannot hedge.
    """

    def __init__(self, template: str, *values: Any) -> None:
        self.template, self.values = template, values
        spellings = [value if isinstance(value, tuple) else (value,) for value in values]
        self._texts = [self._filled(each) for each in itertools.product(*spellings)]
        self._accepted = set(map(_normalized, self._texts))
        self.text = self._texts[0]

    def _filled(self, values: tuple[Any, ...]) -> str:
        left = iter(values)
        return _BLANK.sub(lambda _: str(next(left)), self.template) if values else self.template

    @property
    def quoted(self) -> str:
        """The text with its blanks, in quotes, for the instruction."""
        return f'exactly "{self.template}"'

    def fits(self, actual: Any, names: Names) -> bool:
        return isinstance(actual, str) and _normalized(actual) in self._accepted

    def mapped(self, rewrite: Callable[[Any], Any]) -> "ExactText":
        return ExactText(self.template, *map(rewrite, self.values))

    def __repr__(self) -> str:
        return shown(self.text)


EXACT_TEXT_RULE = "Where a request gives a text, write just that text, with each [blank] replaced by its value."
"""The sentence for the policy of a suite that uses `ExactText`."""


def _normalized(text: str) -> str:
    return _SUM.sub(_digits, " ".join(text.translate(_MARKUP).casefold().split()).removesuffix("."))


def _digits(found: re.Match[str]) -> str:
    """A number without commas. Only a dollar amount loses its trailing zeros: release 6.10 is not 6.1."""
    digits = found[2].replace(",", "")
    return found[1] + (digits.rstrip("0").rstrip(".") if found[1] and "." in digits else digits)


class SameFile(Dictated):
    """Matches a file with the same content: equal JSON, a CSV's rows in any order, or else the same nonblank lines."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text

    def _parsed(self, text: str) -> Any:
        if self.path.endswith(".json"):
            return json.loads(text)
        lines = [line.rstrip() for line in text.splitlines() if line.strip()]
        if not self.path.endswith(".csv"):
            return lines
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, skipinitialspace=True)]
        return rows[:1] + sorted(rows[1:])

    def fits(self, actual: Any, names: Names) -> bool:
        if actual == self.text:
            return True
        try:
            return isinstance(actual, str) and same(self._parsed(self.text), self._parsed(actual))
        except (ValueError, RecursionError, csv.Error):
            return False

    def __repr__(self) -> str:
        return f"<like {shown(self.text)}>"
