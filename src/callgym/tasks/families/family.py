"""One family: its entry, checked, and the tasks that its draws give."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from callgym.errors import CallgymError, suggestion
from callgym.files.documents import shaped
from callgym.sim.state.frozen import to_text
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.sim.task import Task
from callgym.tasks.families.clarity import Words
from callgym.tasks.families.draws import draws
from callgym.tasks.families.parameters import RecordParameter, read_parameter, split_of
from callgym.tasks.families.templates import Draw, as_text, as_value, look_up, uses
from callgym.tasks.families.trial import require_sound
from callgym.tasks.generated import SPLITS, UnsuitableDraw
from callgym.tasks.task_file_entry import Entry, read_task

MOST_TASKS = 10_000
_DEFAULT_COUNT = 100
# The effort after which a family gives up, and how much more each task earns it. Neither depends on the count.
_FIRST_EFFORT, _EFFORT_PER_TASK = 100_000, 2_000
_DRAW_EFFORT, _WORDS_EFFORT, _TRIAL_EFFORT = 1, 10, 100
_WITH_RESULTS = {"arguments", "say", "fields", "where", "id", "value", "said"}
"""The keys of a step or a check in which `${...}` may also name a result."""
_IN_SCHEMA = ("answer", "description", "choices")


class Family:
    """An entry with `parameters`. It needs `attach` before it gives tasks."""

    def __init__(self, entry: Entry, folder: Path) -> None:
        self.id, self._folder = str(entry.id), folder
        self._wordings = [entry.instruction] if isinstance(entry.instruction, str) else entry.instruction
        self._parameters = [read_parameter(name, each) for name, each in (entry.parameters or {}).items()]
        self._is_split = entry.split is None
        self.counts, self._exact = _counts(entry)
        """The most tasks of each split that it has."""
        plain = msgspec.structs.replace(
            entry, instruction="", parameters=None, count=None, split=None, family=entry.family or self.id
        )
        self.outline = read_task(plain, folder)
        """The entry as a task, with its parameters not yet in place."""
        self._body = body = msgspec.to_builtins(plain, builtin_types=[bytes])
        self.template = [body, self._wordings, entry.parameters]
        """All that its tasks follow from, but for the world."""

        steps, checks = body.get("reference", []), body.get("goal", [])
        self._later = [value for each in (*steps, *checks) for key, value in each.items() if key in _WITH_RESULTS]
        self._require_known_names(steps, checks)
        told = [body.get("user"), body.get("policy"), [step.get("reply") for step in steps]]
        self._used = sorted(self._uses(self._wordings, body))
        used = {path[0] for path in self._used}
        records = (each for each in self._parameters if isinstance(each, RecordParameter) and each.name in used)
        self._subject = next(records, None)
        self._words = [(wording, self._read_words(wording, told, [steps, checks])) for wording in self._wordings]

    def _uses(self, *templates: Any) -> set[tuple[str, ...]]:
        names = {each.name for each in self._parameters}
        return {path for path in uses(list(templates), literals=True) if path[0] in names}

    def _require_known_names(self, steps: list[dict[str, Any]], checks: list[dict[str, Any]]) -> None:
        names: list[str] = []
        for parameter in self._parameters:
            if not parameter.name.replace("-", "_").isidentifier():
                raise CallgymError(f"The name of a parameter is a word, and not {parameter.name!r}.")
            _require_names(parameter.template, names, f"no parameter before {parameter.name}")
            names.append(parameter.name)
        results = [each["name"] for each in (*steps, *checks) if each.get("name")]
        if both := set(names).intersection(results):
            raise CallgymError(f"{min(both)!r} is the name of a parameter and of a call or check. Rename one.")
        _require_names(self._later, [*names, *results, *map(str, range(len(steps)))], "no parameter or call")
        others = [{key: each[key] for key in each if key not in _WITH_RESULTS} for each in (*steps, *checks)]
        _require_names([self._wordings, {**self._body, "reference": others, "goal": None}], names, "no parameter")
        if self._uses([check.get(key) for check in checks for key in _IN_SCHEMA]):
            raise CallgymError("Every task offers an answer's name, `description` and `choices`, so none can be drawn.")

    def _read_words(self, wording: str, also_told: list[Any], solution: list[Any]) -> Words:
        told, needed = self._uses(wording, also_told), {path[0] for path in self._uses(solution)}
        findable = {path[0] for path in told | self._uses(self._body.get("records"))}
        for each in reversed(self._parameters):
            if isinstance(each, RecordParameter):
                findable |= {path[0] for path in self._uses(each.template)}
            elif each.name in needed - findable:
                raise CallgymError(
                    f"Its reference or goal uses `{each.name}`, which the agent cannot know from {wording[:80]!r}. "
                    "Put it in the instruction, the user's answers or the task's `records`."
                )
        return Words(self._parameters, told, self._uses(solution))

    def attach(self, world: World) -> None:
        """Find the collections and fields that it names."""
        for each in self._parameters:
            if isinstance(each, RecordParameter):
                each.attach(world)
        by_name = {each.name: each for each in self._parameters}
        for path in sorted({*self._used, *self._uses([each.template for each in self._parameters])}):
            by_name[path[0]].require_field(path[1:])

    def tasks(self, suite: Suite, settled: Callable[[Task], Task], split: str, seed: int) -> Iterator[Task]:
        """Its tasks in a split, each tried in `suite`. Raises `CallgymError` after the last, if they are too few."""
        order, subject = random.Random(f"{self.id}/{split}/{seed}"), self._subject.name if self._subject else None
        made, effort, seen = 0, 0, set[str]()
        misses, examples = Counter[str](), dict[str, str]()
        for draw in draws(self._parameters, subject, split, order, {}):
            effort += _DRAW_EFFORT
            try:
                if isinstance(draw, UnsuitableDraw):
                    raise draw
                effort += _WORDS_EFFORT
                values = to_text([look_up(path, draw) for path in self._used])
                if self._is_split and not self._subject and split_of(values) != split:
                    raise UnsuitableDraw("it belongs to the other split")
                task = settled(replace(self._task(draw), id=f"{self.id}-{split}-{seed}-{made}"))
                instruction, words = self._clear_wording(draw, suite.start_of(task) if task.records else None, order)
                marks = {values, repr((instruction, task.user, task.policy, task.records))}
                if not marks.isdisjoint(seen):
                    raise UnsuitableDraw("it repeats an earlier task")
                task = replace(task, instruction=instruction)
                effort += _TRIAL_EFFORT
                words.require_same_records(draw, *require_sound(suite, task))
            except UnsuitableDraw as unsuitable:
                misses[why := unsuitable.args[0]] += 1
                examples.setdefault(why, "".join(unsuitable.args[1:]))
            except CallgymError as error:
                misses[why := "it is no valid task"] += 1
                examples.setdefault(why, str(error).removeprefix(f"Task {self.id}-{split}-{seed}-{made}: "))
            else:
                seen |= marks
                yield task
                if (made := made + 1) == self.counts[split]:
                    return
            if gave_up := effort > _FIRST_EFFORT + made * _EFFORT_PER_TASK:
                break
        else:
            gave_up = False
        if not made or split in self._exact:
            raise CallgymError(self._too_few(split, made, misses, examples, gave_up=gave_up))

    def _task(self, draw: Draw) -> Task:
        """The task of a draw, but for its instruction."""
        written = {}
        for key, value in self._body.items():
            if key in ("reference", "goal"):
                written[key] = [{name: _part(name, each[name], draw) for name in each} for each in value]
            else:
                written[key] = as_value(value, draw) if key == "records" else as_text(value, draw)
        return read_task(shaped(written, Entry, "With its values"), self._folder)

    def _clear_wording(self, draw: Draw, own_world: World | None, order: random.Random) -> tuple[str, Words]:
        """An instruction that singles out the draw's records, from among the wordings that do."""
        for wording, words in order.sample(self._words, len(self._words)):
            try:
                instruction = as_text(wording, draw)
                words.require_clear(draw, own_world)
                return instruction, words
            except UnsuitableDraw as unsuitable:
                last = unsuitable
        raise last

    def _too_few(self, split: str, made: int, misses: Counter[str], examples: dict[str, str], *, gave_up: bool) -> str:
        wanted = f", of the {self.counts[split]:,} that its `count` asks for" if split in self._exact else ""
        tried = f"the first {made + misses.total():,}" if gave_up else f"all {made + misses.total():,}"
        lines = [f"Task {self.id}: It gives {made:,} tasks in the {split} split{wanted}, after {tried} draws."]
        if self._subject:
            lines[0] += f" Its subject is `{self._subject.name}`, and {self._subject.describe_split(split)}."
        for why, times in misses.most_common(5):
            lines.append(f"  {times:,} left out: {why}" + (f" ({examples[why][:400]})" if examples[why] else ""))
        return "\n".join(lines)


def _part(key: str, template: Any, draw: Draw) -> Any:
    """The value under one key of a step or a check."""
    fill = as_text if key in ("say", "reply", "judged") else as_value
    return fill(template, draw, is_filled_later=key in _WITH_RESULTS)


def _require_names(template: Any, names: list[str], what: str) -> None:
    for path in uses(template):
        if path[0] not in names:
            known = [name for name in names if not name.isdecimal()]
            raise CallgymError(f"${{{'.'.join(path)}}} names {what}.{suggestion(path[0], known)}")


def _counts(entry: Entry) -> tuple[dict[str, int], set[str]]:
    """The most tasks of each split, and the splits that must have just that many."""
    if entry.split not in (None, *SPLITS):
        raise CallgymError(f"The `split` of a family is train or test, and not {entry.split!r}.")
    if entry.count is None or isinstance(entry.count, int):
        most, first = entry.count or _DEFAULT_COUNT, entry.split or "train"
        counts = {first: most} | ({} if entry.split else {"test": -(-most // 4)})
        exact = {first} if entry.count else set()
    else:
        counts = {split: most for split, most in msgspec.structs.asdict(entry.count).items() if most}
        exact = set(counts)
        if entry.split or not counts:
            raise CallgymError("A `count` by split needs a number above 0, and leaves no room for a `split`.")
    if max(counts.values()) > MOST_TASKS:
        raise CallgymError(f"Its `count` is over the limit of {MOST_TASKS:,}, since each task is tried as it loads.")
    return counts, exact
