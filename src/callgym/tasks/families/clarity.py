"""Whether a task's words single out the records that were drawn for it."""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress

from callgym.sim.goals.reference import Solution
from callgym.sim.patterns import shown
from callgym.sim.state.diff import Path, value_at
from callgym.sim.state.frozen import Record
from callgym.sim.state.world import World
from callgym.tasks.families.parameters import Condition, ListParameter, Parameter, RecordParameter, equal_to, reading
from callgym.tasks.families.templates import Draw
from callgym.tasks.generated import UnsuitableDraw
from callgym.values.walk import leaves


class Words:
    """What one wording of a family tells the agent about its parameters.

    Args:
        parameters: In the order of drawing.
        told: The parameters and fields that the user's words hold.
        needed: Those that the reference or the goal use.
    """

    def __init__(self, parameters: Sequence[Parameter], told: Set[Path], needed: Set[Path]) -> None:
        self._parameters = parameters
        self._records = [each for each in parameters if isinstance(each, RecordParameter)]
        self._told = {each.name: sorted({path[1:] for path in told if path[0] == each.name}) for each in parameters}
        self._needed, self._used = needed, {path[0] for path in told | needed}

    def require_clear(self, draw: Draw, own_world: World | None) -> None:
        """Refuse a draw if another record fits its words. `own_world` is the task's, if it has records of its own."""
        known: set[str] = set()
        # A record that is singled out can single out another, earlier or later.
        while newly := {each.name for each in self._parameters if self._is_new(each, draw, known, own_world)}:
            known |= newly
        for each in self._records:
            if each.name in self._used - known:
                rival = next(self._rivals(each, draw, known, own_world))
                ids = " and ".join(each.collection.id_of(record) for record in (draw[each.name], rival))
                raise UnsuitableDraw(f"its words fit two records for `{each.name}`", ids)
        for parameter in self._parameters:
            if isinstance(parameter, ListParameter) and self._has_twin(parameter, draw, known):
                raise UnsuitableDraw(f"its words fit two items for `{parameter.name}`", shown(draw[parameter.name]))

    def _has_twin(self, parameter: ListParameter, draw: Draw, known: set[str]) -> bool:
        """Whether another item of a list fits all that the agent knows, and would need another solution."""
        name, words = parameter.name, self._words(parameter, draw)
        ties = [(x, draw[each.name]) for each in self._records if each.name in known for x in each.conditions]
        ties = [(condition, record) for condition, record in ties if name in condition.names]
        needed = [path[1:] for path in self._needed if path[0] == name]
        items = parameter.options(draw, None)
        for at in range(items.size if needed and (words or ties) else 0):
            with suppress(UnsuitableDraw):
                item = items.at(at)
                if (
                    all(reading(value_at(item, path)) == text for path, text in words)
                    and all(condition.given({**draw, name: item}).holds(record) for condition, record in ties)
                    and any(value_at(item, path) != value_at(draw[name], path) for path in needed)
                ):
                    return True
        return False

    def require_same_records(self, draw: Draw, start: World, solution: Solution) -> None:
        """Refuse a draw whose reference searched for the words, and went on with a record that only contains them."""
        sent = {str(value) for call in solution.calls for _, value in leaves(call.arguments)}
        for each in self._records:
            table, words = start[each.collection], self._words(each, draw)
            drawn = {each.collection.id_of(draw[x.name]) for x in self._records if x.collection is each.collection}
            if not words or each.collection.id_of(draw[each.name]) in sent:
                continue
            for id in sorted(sent - drawn):
                if (other := table.get(id)) and all(text in reading(value_at(other, path)) for path, text in words):
                    example = f"{id} for {shown(words[0][1])}"
                    raise UnsuitableDraw(f"its reference takes another record than `{each.name}`", example)

    def _is_new(self, parameter: Parameter, draw: Draw, known: set[str], own_world: World | None) -> bool:
        if parameter.name in known:
            return False
        if not isinstance(parameter, RecordParameter):
            return bool(self._told[parameter.name])
        return next(self._rivals(parameter, draw, known, own_world), None) is None

    def _words(self, parameter: Parameter, draw: Draw) -> list[tuple[Path, str]]:
        return [(path, reading(value_at(draw[parameter.name], path))) for path in self._told[parameter.name]]

    def _rivals(
        self, parameter: RecordParameter, draw: Draw, known: set[str], own_world: World | None
    ) -> Iterator[Record]:
        words, id_of = self._words(parameter, draw), parameter.collection.id_of
        conditions = list(self._conditions(parameter, draw, known, has_words=bool(words)))
        for record in own_world[parameter.collection] if own_world else parameter.candidates(conditions, words):
            fits = all(reading(value_at(record, path)) == text for path, text in words)
            if fits and id_of(record) != id_of(draw[parameter.name]) and all(x.holds(record) for x in conditions):
                yield record

    def _conditions(
        self, parameter: RecordParameter, draw: Mapping[str, Record], known: set[str], *, has_words: bool
    ) -> Iterator[Condition]:
        """What the agent knows of a record, apart from the fields in the words."""
        for condition in parameter.conditions:
            # Words that give none of its fields must be describing the `where`, as "my pending order" does.
            if condition.names <= known if condition.names else not has_words:
                yield condition.given(draw)
        for later in self._records:
            for link in (each.link for each in later.conditions if later.name in known):
                # A customer's order does not excuse a name that two customers have: a search for it finds both.
                if link and link[0] == parameter.name and not (has_words and link[1:] == (parameter.collection.key,)):
                    yield equal_to(link[1:], value_at(draw[parameter.name], link[1:]))
