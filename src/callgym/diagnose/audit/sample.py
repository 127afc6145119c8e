"""A bounded, seeded sample of whole rollouts."""

import random
from collections import Counter, defaultdict

from callgym.rollout import Rollout


class StratifiedSample:
    """A uniform reservoir sample of up to `size` rollouts from each stratum, so that rare ones are kept too."""

    def __init__(self, size: int) -> None:
        self._size, self._random = size, random.Random(0)
        self._seen: Counter[object] = Counter()
        self._kept: defaultdict[object, list[tuple[int, Rollout]]] = defaultdict(list)

    def offer(self, position: int, rollout: Rollout, stratum: object) -> None:
        kept = self._kept[stratum]
        self._seen[stratum] += 1
        if len(kept) < self._size:
            kept.append((position, rollout))
        elif (slot := self._random.randrange(self._seen[stratum])) < self._size:
            kept[slot] = position, rollout

    def by_position(self) -> dict[int, Rollout]:
        return dict(sorted((each for kept in self._kept.values() for each in kept), key=lambda each: each[0]))
