"""Going through every combination of a family's parameters once, in a seeded order, without listing them."""

import random
from collections import deque
from collections.abc import Iterator, Sequence

from callgym.tasks.families.parameters import Parameter
from callgym.tasks.families.templates import Draw
from callgym.tasks.generated import UnsuitableDraw


def draws(
    parameters: Sequence[Parameter], subject: str | None, split: str, order: random.Random, drawn: Draw
) -> Iterator[Draw | UnsuitableDraw]:
    """Each way to go on from what is `drawn`, or why a way leads nowhere.

    A parameter takes each of its values once before any twice, so that few tasks cover many records.
    """
    if not parameters:
        yield drawn
        return
    first, *rest = parameters
    try:
        options = first.options(drawn, split if first.name == subject else None)
        if not options.size:
            raise UnsuitableDraw(f"nothing fits `{first.name}`")
    except UnsuitableDraw as unsuitable:
        yield unsuitable
        return
    begun = deque[Iterator[Draw | UnsuitableDraw]]()
    for position in _shuffled(options.size, order):
        try:
            branch = draws(rest, subject, split, order, {**drawn, first.name: options.at(position)})
        except UnsuitableDraw as unsuitable:
            yield unsuitable
            continue
        yield next(branch)
        if rest:
            begun.append(branch)
    while begun:
        if (found := next(branch := begun.popleft(), None)) is not None:
            yield found
            begun.append(branch)


def _shuffled(size: int, order: random.Random) -> Iterator[int]:
    """The numbers below `size`, by a Fisher-Yates shuffle that stores only what it has moved."""
    moved: dict[int, int] = {}
    for at in range(size):
        chosen = order.randrange(at, size)
        yield moved.get(chosen, chosen)
        moved[chosen] = moved.pop(at, at)
