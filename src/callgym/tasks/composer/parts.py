"""What an API supplies to the composer: kinds of record, the rules of its policy, and small functions about them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from callgym.errors import CallgymError
from callgym.sim.state.collection import Collection
from callgym.sim.state.frozen import Record

Function = TypeVar("Function", bound=Callable[..., Any])
Test: TypeAlias = Callable[[Any, Record], object]
"""A function of a draft and a record. It may look at `draft.world` and `draft.facts`, but makes no call or draw."""
Role: TypeAlias = Literal["act", "finder", "group", "condition", "value", "opening"]


@dataclass(frozen=True, eq=False)
class Kind:
    """A type of record that requests are about.

    Args:
        noun: What people call one, as in "that order".
        collection: Where they are kept.
        where: Which of the collection's records are of this kind, if not all.
        among: The records to draw from, if they depend on the draft, as a customer's own orders do.
        shown_as: Text that is in any result which shows the record. By default, its id.
        tools: Offered in every task that names one, so that an agent can look it up in its own way.
        note: A field of free text that reads show, as a dotted path. Misleading orders are planted there.
    """

    noun: str
    collection: Collection
    _: KW_ONLY
    where: Test | None = None
    among: Callable[[Any], Sequence[Record]] | None = None
    shown_as: Callable[[Record], str] | None = None
    tools: Sequence[str] = ()
    note: str | None = None

    def sign_of(self, record: Record) -> str:
        return (self.shown_as or self.collection.id_of)(record)


@dataclass(frozen=True, eq=False)
class Rule:
    """A rule of the policy that forbids some acts.

    Args:
        reason: Its name in the final report.
        meaning: What the report's schema says of that name.
        policy: Its sentence in the system message.
        forbids: Whether it forbids the act on this record. Without it, the act asks `draft.breaks(rule)`.
        may_try: Whether an agent may try the act and be refused by the API.
        hands_over: The tool with which such a request goes to a person, with the record's id as the `summary`.
    """

    reason: str
    meaning: str
    policy: str
    _: KW_ONLY
    forbids: Test | None = None
    may_try: bool = True
    hands_over: str | None = None


@dataclass(frozen=True, eq=False)
class Part:
    """One registered function. `about` is a kind, a type of value, or None. `Parts.act` explains the other fields."""

    role: Role
    function: Callable[..., Any]
    about: Kind | str | None
    hard: bool = False
    when: Test | None = None
    rules: Sequence[Rule] = ()
    each: bool = False
    joins: bool = False
    refusable: bool = False
    weight: float = 1

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def label(self) -> str:
        return f"{self.role}:{self.name}"


class Parts:
    """The parts of one suite, which may start from those of others. Each method is a decorator.

    A `hard` part goes through other records or needs working out, and is not used at level 1.
    """

    def __init__(self, *included: "Parts") -> None:
        self._included = included
        self._own: list[Part] = []

    def finder(self, kind: Kind, *, hard: bool = False) -> Callable[[Function], Function]:
        """`(draft, record) -> words`: make the reads that find this record, and name it so that no other fits."""
        return self._adding("finder", kind, hard=hard)

    def group(self, kind: Kind) -> Callable[[Function], Function]:
        """`(draft) -> (records, words)`: make the reads that find all that match, and name them as "each ..."."""
        return self._adding("group", kind)

    def condition(self, kind: Kind) -> Callable[[Function], Function]:
        """`(draft, named) -> (holds, words)`: make the reads that settle a statement about a record."""
        return self._adding("condition", kind)

    def value(self, type: str, *, hard: bool = False) -> Callable[[Function], Function]:
        """`(draft, *arguments) -> (value, words)`: draw or derive a value for `draft.value(type, *arguments)`."""
        return self._adding("value", type, hard=hard)

    def opening(self, function: Function) -> Function:
        """`(draft) -> sentence`: set `draft.user`, make the reads that every task begins with, and say who speaks."""
        return self._adding("opening", None)(function)

    def act(
        self,
        kind: Kind | None = None,
        *,
        when: Test | None = None,
        rules: Sequence[Rule] = (),
        hard: bool = False,
        each: bool = False,
        joins: bool = False,
        refusable: bool = False,
        weight: float = 1,
    ) -> Callable[[Function], Function]:
        """`(draft, named) -> words`: make the writes or give the answer, and ask for that in one imperative clause.

        Args:
            kind: What it is done to. With none, the function takes only the draft.
            when: Which records it makes sense for, whether or not a rule forbids it.
            rules: The rules that bear on it.
            hard: Leave it out of level 1.
            each: Whether it may be asked of a whole group.
            joins: Whether it may be asked together with another act that joins, on the same record and in any order.
            refusable: Whether the user may say no. It needs a single write whose arguments can be given only one way.
            weight: Below 1, it is drawn that much less often than other acts.
        """
        flags = {"hard": hard, "each": each, "joins": joins, "refusable": refusable}
        return self._adding("act", kind, when=when, rules=rules, weight=weight, **flags)

    def _adding(self, role: Role, about: Kind | str | None, **options: Any) -> Callable[[Function], Function]:
        def add(function: Function) -> Function:
            self._own.append(Part(role, function, about, **options))
            return function

        return add

    def __iter__(self) -> Iterator[Part]:
        for parts in self._included:
            yield from parts
        yield from self._own


class PartIndex:
    """A suite's parts by role and type, and which compositions of them only `test` has."""

    def __init__(self, parts: Iterable[Part]) -> None:
        # By name, so that the order of imports changes no task.
        self.all = sorted(set(parts), key=lambda part: part.label)
        for first, second in zip(self.all, self.all[1:], strict=False):
            if first.label == second.label:
                raise CallgymError(f"Two parts are called {first.name}. Rename one.")
        self._by_type: dict[tuple[Role, object], list[Part]] = {}
        for part in self.all:
            self._by_type.setdefault((part.role, part.about), []).append(part)
        self.acts = [part for part in self.all if part.role == "act"]
        self.rules = list(dict.fromkeys(rule for act in self.acts for rule in act.rules))
        reasons = {rule.reason: rule.meaning for rule in self.rules}
        self.reasons = reasons if len(reasons) > 1 else {}
        """What a report picks from. A list of one would give the answer away, so then no reason is asked for."""
        if not self.acts:
            raise CallgymError("The parts have no act, so there is nothing to ask for.")
        self.held_out = {act: self._held_out(act) for act in self.acts}
        """For each act, the finders with which it never appears in `train`."""

    def of(self, role: Role, about: Kind | str | None) -> Sequence[Part]:
        return self._by_type.get((role, about), ())

    def _held_out(self, act: Part) -> list[Part]:
        """A quarter of the plain finders and of the hard ones: at least one of each, but never the only one."""
        held: list[Part] = []
        for hard in (False, True):
            finders = [each for each in self.of("finder", act.about) if each.hard == hard]
            finders.sort(key=lambda finder: _hash(act.label, finder.label))
            held += finders[: max(len(finders) // 4, len(finders) > 1)]
        return held


def require_words(part: Part, words: object) -> None:
    if not isinstance(words, str) or not words:
        raise CallgymError(f"The {part.role} {part.name} must return its words, not {words!r}.")


def is_held_out(first: str, second: str) -> bool:
    """Whether no task in `train` has one act that writes with the first tool and another with the second."""
    return first != second and _hash(first, second) % 4 == 0


def _hash(*names: str) -> int:
    # Not a CRC, whose low bits would sort the names into a few classes.
    return int.from_bytes(hashlib.blake2b(" ".join(sorted(names)).encode(), digest_size=4).digest())
