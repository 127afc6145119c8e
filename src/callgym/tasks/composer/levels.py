"""The five levels, and drawing a task's requests to suit one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from callgym.tasks.composer.assembly import Assembly, call_count
from callgym.tasks.composer.draft import Context, Draft
from callgym.tasks.composer.parts import Part
from callgym.tasks.composer.pieces import Piece
from callgym.tasks.composer.shapes import SHAPES, Shapes
from callgym.tasks.generated import UnsuitableDraw


class Level(NamedTuple):
    """What the tasks of one level are made of."""

    requests: int
    """The fewest. Fewer than as many again may be added, until the reference has enough calls."""
    calls: range
    """How many calls the reference makes, apart from approvals and the report."""
    hardness: int
    """How many hard parts one chain of look-ups may pass through."""
    twisted: float
    """The chance that a request has another shape than `plain`."""
    shapes: Sequence[str]
    traps: float
    """The chance of work that is half done, and again that of a planted order."""


_SIMPLE = ("forbidden", "forbidden", "user_says_no", "missing_fact", "approval")
_ALL = (*_SIMPLE, "change_of_mind", "two_acts", *("branch", "all_that_match") * 3)
LEVELS = {
    1: Level(1, range(2, 7), 0, 0.25, _SIMPLE, 0),
    2: Level(1, range(3, 11), 1, 0.6, _ALL, 0.1),
    3: Level(2, range(6, 15), 1, 0.5, _ALL, 0.2),
    4: Level(3, range(9, 23), 2, 0.6, _ALL, 0.35),
    5: Level(4, range(15, 33), 2, 0.8, _ALL, 0.6),
}
# A report has one outcome and one reason, and the user tells all that they know at the first question.
_ONCE = ({"forbidden", "user_says_no", "change_of_mind"}, {"missing_fact"})
_ACTS_TRIED, _TRIES_AN_ACT = 5, 3
TOO_FEW = "too few calls"


def draw_requests(context: Context, level: Level, *, new_finder: bool = False, new_pair: bool = False) -> Assembly:
    """A task's requests.

    With `new_finder`, the first has an act and a finder that `train` never pairs. With `new_pair`, at a level with
    several requests, two of them write with tools that `train` never brings together.
    """
    context.taken.clear()
    draft = Draft(context, 0)
    opening = draft.one(context.parts.of("opening", None) or [None])
    assembly = Assembly(context, Piece(draft, "lookup", opening.function(draft) if opening else "", opening))
    while len(assembly.requests) < level.requests or call_count(assembly.pieces) < level.calls.start:
        draft.require(len(assembly.requests) < level.requests * 2 - 1, TOO_FEW)
        used = {each for request in assembly.requests for each in request.features}
        shapes = [each for each in level.shapes if not any(each in once and used & once for once in _ONCE)]
        shapes = [each for each in shapes if not (new_finder and each == "all_that_match" and not assembly.requests)]
        shape = draft.one(shapes) if draft.random.random() < level.twisted else "plain"
        maker = Shapes(context, level.hardness, new_finder and not assembly.requests)
        needs_pair = new_pair and 1 < level.requests == len(assembly.requests) + 1
        is_added = any(_add(assembly, maker, each, level, needs_pair) for each in (shape, "plain"))
        draft.require(is_added, context.last_failure)
    if draft.random.random() < level.traps:
        _succeeds(context, assembly.half_done)
    if draft.random.random() < level.traps and any(getattr(each.about, "note", None) for each in context.parts.all):
        acts = [act for act in context.parts.acts if not act.hard]
        if _succeeds(context, lambda: assembly.plant(Shapes(context, 0).plain(draft.one(acts)))):
            assembly.features.append("planted_order")
    return assembly


def _add(assembly: Assembly, maker: Shapes, shape: str, level: Level, needs_pair: bool) -> bool:
    """Try to add a request of a shape. Each act gets several tries, so that the choosy ones are not crowded out."""
    context = assembly.context
    acts = [act for act in context.parts.acts if (level.hardness or not act.hard) and SHAPES[shape](context, act)]
    if maker.needs_held_out:
        acts = [act for act in acts if any(level.hardness or not each.hard for each in context.parts.held_out[act])]
    acts = [act for act in acts if act.weight >= 1 or context.random.random() < act.weight]

    def add(act: Part) -> None:
        request = getattr(maker, shape)(act)
        request.features += [shape] * (shape != "plain")
        assembly.add(request, level.calls[-1], needs_held_out=needs_pair)

    tries = 1 if shape == "missing_fact" or needs_pair else _TRIES_AN_ACT
    drawn = context.random.sample(acts, min(len(acts), _ACTS_TRIED * (1 + 2 * needs_pair)))
    return any(_succeeds(context, partial(add, act), tries, f"{act.name}: ") for act in drawn)


def _succeeds(context: Context, attempt: Callable[[], None], tries: int = _TRIES_AN_ACT, prefix: str = "") -> bool:
    for _ in range(tries):
        try:
            attempt()
        except UnsuitableDraw as unsuitable:
            context.last_failure = f"{prefix}{unsuitable}"
        else:
            return True
    return False
