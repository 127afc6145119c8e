"""Ranking tools against a query by BM25, on their names, their descriptions and the names of their parameters."""

import copy
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Set
from functools import cached_property, lru_cache

from callgym.sim.api.service import Operation
from callgym.sim.api.words import stems, words

LONGEST_QUERY = 500
"""Only this many characters of a query are read."""

_SATURATION, _LENGTH_EFFECT = 1.2, 0.75
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_SENTENCE_END = re.compile(r"\.\s|\n")
_FILLERS = frozenset(
    stems("a an the of to for in on at by with and or is are be it its this that i me my we our you your please")
)
_SAME_ACTION = {
    stem: stems(group)[0]
    for group in (
        "create add make insert new",
        "update change set edit modify patch put rename",
        "delete remove erase destroy",
        "get fetch retrieve read show",
        "list search find",
    )
    for stem in stems(group)
}
"""APIs and people have several words for each basic action."""


class ToolIndex:
    """Some tools, in their suite's order, and their ranking for any query."""

    def __init__(self, operations: Iterable[Operation]) -> None:
        self.operations = {each.name: each for each in operations}
        self.ranked: Callable[[str], tuple[str, ...]] = lru_cache(maxsize=1024)(self._ranked)

    def without(self, names: Set[str]) -> "ToolIndex":
        """The index of the other tools. It shares this one's rankings, which are slow to prepare."""
        if names.isdisjoint(self.operations):
            return self
        rest = copy.copy(self)
        rest.operations = kept = {name: each for name, each in self.operations.items() if name not in names}
        rest.ranked = lambda query: tuple(name for name in self.ranked(query) if name in kept)
        return rest

    @cached_property
    def _weights(self) -> dict[str, list[tuple[str, int]]]:
        """For each term, the tools that have it and what it adds to their scores."""
        fields = {name: _fields(each) for name, each in self.operations.items()}
        means = [sum(len(terms) for terms, _ in column) / len(fields) for column in zip(*fields.values(), strict=True)]
        counts: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for name, own in fields.items():
            for (terms, weight), mean in zip(own, means, strict=True):
                for term, count in Counter(terms).items():
                    counts[term][name] += weight * count / (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(terms) / mean)
        weights = {}
        for term, tools in counts.items():
            rarity = math.log(1 + (len(fields) - len(tools) + 0.5) / (len(tools) + 0.5))
            # Whole numbers, so that no platform's logarithm can break a tie in another way.
            weights[term] = [(name, round(1e6 * rarity * n / (n + _SATURATION))) for name, n in tools.items()]
        return weights

    def _ranked(self, query: str) -> tuple[str, ...]:
        """The tools that share a word with the query, the best first. One that the query names comes before all."""
        scores: dict[str, float] = defaultdict(float)
        for term in set(_terms(query)):
            for name, weight in self._weights.get(term, ()):
                scores[name] += weight
        if query.strip() in self.operations:
            scores[query.strip()] = math.inf
        return tuple(sorted(scores, key=lambda name: (-scores[name], name)))


@lru_cache(maxsize=32)
def index_of(operations: tuple[Operation, ...]) -> ToolIndex:
    """The index of some tools, which all tasks that have them share."""
    return ToolIndex(operations)


def name_words(operation: Operation) -> str:
    return " ".join(words(_HUMP.sub(" ", operation.name)))


def summary(operation: Operation) -> str:
    """The first sentence of a tool's description."""
    return _SENTENCE_END.split(operation.signature.description[:200], maxsplit=1)[0].removesuffix(".")


def _fields(operation: Operation) -> list[tuple[list[str], float]]:
    description, parameters, _ = operation.signature
    texts = operation.name, summary(operation), description[:1000], " ".join(parameters.get("properties", ()))
    return list(zip(map(_terms, texts), (2.0, 2.0, 0.5, 0.3), strict=True))


def _terms(text: str) -> list[str]:
    """The stems of a text's words, and for each basic action a term that all of its words share."""
    found = [stem for stem in stems(_HUMP.sub(" ", text)) if stem not in _FILLERS]
    actions = [f"to {_SAME_ACTION[stem]}" for stem in found if stem in _SAME_ACTION]
    # The stem of `entries` is `entri`.
    return [f"{stem[:-1]}y" if stem.endswith("i") else stem for stem in found] + actions
