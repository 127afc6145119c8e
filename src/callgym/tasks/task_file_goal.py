"""Reading the `goal` of a task in a task file: its checks, and the patterns in them."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from callgym.errors import CallgymError
from callgym.files.imports import import_attribute
from callgym.sim import checks
from callgym.sim.patterns import Anything, Contains, OneOf
from callgym.sim.state.frozen import Record


class CheckEntry(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One item of a `goal`, as it is written."""

    like_reference: Literal[True] | None = None
    added: str | None = None
    changed: str | None = None
    removed: str | None = None
    allowed: str | None = None
    said: str | int | float | list[str | int | float] | None = None
    refused: Literal[True] | None = None
    outcome: str | list[str] | None = None
    reason: str | list[str] | None = None
    answer: str | None = None
    called: str | list[str] | None = None
    not_called: str | list[str] | None = None
    judged: str | None = None
    holds: str | None = None
    id: str | int | None = None
    name: str | None = None
    fields: dict[str, Any] | list[str] | None = None
    where: dict[str, Any] | None = None
    at_most: Annotated[int, Meta(ge=1)] | None = None
    rivals: list[str | float] | None = None
    value: bool | int | float | str | list[str | int | float] | None = None
    description: str | None = None
    choices: list[str | int | float] | None = None
    tolerance: Annotated[float, Meta(ge=0)] | None = None
    needed: bool | None = None
    arguments: dict[str, Any] | None = None


# Each kind of check: its class, the keys that it needs, and those that it may have. The keys are the class's keywords.
_KINDS: dict[str, tuple[Callable[..., checks.Check], tuple[str, ...], tuple[str, ...]]] = {
    "like_reference": (checks.LikeReference, (), ()),
    "added": (checks.Added, (), ("fields", "name")),
    "changed": (checks.Changed, ("id", "fields"), ()),
    "removed": (checks.Removed, ("id",), ()),
    "allowed": (checks.Allowed, (), ("id", "fields", "where", "at_most")),
    "said": (checks.Said, (), ("rivals",)),
    "refused": (checks.Refused, (), ()),
    "outcome": (checks.Outcome, (), ()),
    "reason": (checks.Reason, (), ()),
    "answer": (checks.Answer, ("value",), ("description", "choices", "tolerance", "needed")),
    "called": (checks.Called, (), ("arguments",)),
    "not_called": (checks.NotCalled, (), ("arguments",)),
    "judged": (checks.Judged, (), ()),
    "holds": (checks.Holds, (), ()),
}


def read_goal(entries: list[CheckEntry], folder: Path) -> list[checks.Check]:
    """The checks that the entries describe, or `LikeReference` if there are none. `holds` imports from `folder`."""
    return [_check(part, folder) for entry in entries for part in _split_reason(entry)] or [checks.LikeReference()]


def _alternatives(value: Any) -> Any:
    """A list as a tuple, which checks and patterns read as "any one of these"."""
    return tuple(value) if isinstance(value, list) else value


def _split_reason(given: CheckEntry) -> list[CheckEntry]:
    """An entry that has both an outcome and a reason, as two entries."""
    if given.reason is None or (given.outcome is None and given.refused is None):
        return [given]
    return [msgspec.structs.replace(given, reason=None), CheckEntry(reason=given.reason)]


def _check(given: CheckEntry, folder: Path) -> checks.Check:
    keys = {name for name in given.__struct_fields__ if getattr(given, name) is not None}
    kinds = sorted(keys & _KINDS.keys())
    if len(kinds) != 1:
        found = ", ".join(kinds) or "none"
        raise CallgymError(f"Each check needs exactly one of {', '.join(_KINDS)}; one has {found}.")
    kind, value = kinds[0], _alternatives(getattr(given, kinds[0]))
    make, needed, optional = _KINDS[kind]
    if missing := set(needed) - keys:
        raise CallgymError(f"The `{kind}` check needs `{min(missing)}`.")
    if extra := keys - {kind, *needed, *optional}:
        raise CallgymError(f"The `{kind}` check takes no `{min(extra)}`.")
    if given.fields is not None and isinstance(given.fields, list) != (kind == "allowed"):
        raise CallgymError("`fields` is a list of names under `allowed`, and a mapping of names to values elsewhere.")
    if value is True:
        return make()
    options = {key: _patterns(getattr(given, key)) for key in (*needed, *optional) if key in keys}
    if given.id is not None:
        options["id"] = str(given.id)
    if given.fields == []:
        del options["fields"]
    return make(import_attribute(value, beside=folder) if kind == "holds" else value, **options)


def _patterns(value: Any) -> Any:
    if isinstance(value, list):
        return [_patterns(item) for item in value]
    # A `Record` is a value that a family drew. Its keys are data, whatever they look like.
    if not isinstance(value, dict) or isinstance(value, Record):
        return value
    operators = [key for key in value if str(key).startswith("$")]
    if not operators:
        return {str(key): _patterns(item) for key, item in value.items()}
    operator, operand = operators[0], value[operators[0]]
    operands = operand if isinstance(operand, list) else [operand]
    if len(value) == 1 and operator == "$contains":
        return Contains(*map(_alternatives, operands))
    if len(value) == 1 and operator == "$one_of":
        return OneOf(*map(_patterns, operands))
    if len(value) == 1 and operator == "$anything":
        return Anything()
    raise CallgymError(f"{operator} is not a pattern. A pattern is a mapping of just $contains, $one_of or $anything.")
