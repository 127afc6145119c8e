"""State that functions reach without being given it: in their module, their closure or their class."""

import dis
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import CodeType
from typing import Any

from callgym.errors import CallgymError

_CONTAINERS = (dict, list, set)
_lending = threading.RLock()


def is_lent(part: Any) -> bool:
    return isinstance(part, _CONTAINERS)


@contextmanager
def lent_to(home: dict[Any, Any], copy: dict[Any, Any]) -> Iterator[dict[Any, Any]]:
    """Put a copy's contents in the user's own dict for a while, one call at a time."""
    with _lending:
        # The module may also know the containers in it by names of their own, so they stay and are filled too.
        inner: dict[Any, Any] = {
            key: part for key, part in home.items() if is_lent(part) and type(copy.get(key)) is type(part)
        }
        held = [(part, part.copy()) for part in [home, *inner.values()]]
        try:
            for key, part in inner.items():
                _fill(part, copy[key])
            _fill(home, copy | inner)
            yield home
        finally:
            for part, contents in held:
                _fill(part, contents)


def _fill(container: Any, contents: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(contents)


def require_no_outside_state(functions: Mapping[str, Callable[..., Any]], passed: Any) -> None:
    """Refuse a function that is plainly seen to get round its copy. `passed` is the state, if they are given it."""
    for tool, given in functions.items():
        if not inspect.isfunction(function := inspect.unwrap(given)):
            continue
        free = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        named = function.__globals__.copy()
        for name, cell in free.items():
            with suppress(ValueError):  # The name is not bound yet.
                named[name] = cell.cell_contents
        for step in _instructions(function.__code__):
            name = step.argval
            is_outer = step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and name in free)
            if step.opname == "STORE_GLOBAL" or (step.opname == "STORE_DEREF" and name in free):
                raise CallgymError(f"{tool} assigns to {name}, which all episodes would share. Keep it in the state.")
            if is_outer and passed is not None and named.get(name) is passed:
                raise CallgymError(
                    f"{tool} uses {name} itself, and not the copy that it is given as its first argument. "
                    "For functions that share a module's dict, use `global_state=`."
                )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def class_state(state: Any) -> dict[str, Any]:
    """The containers that an object has only through its class, other than constants. Copies would share them."""
    if not hasattr(state, "__dict__") or hasattr(state, "model_dump"):
        return {}
    attributes = {name: value for kind in reversed(type(state).__mro__) for name, value in vars(kind).items()}
    return {
        name: value
        for name, value in attributes.items()
        if isinstance(value, _CONTAINERS) and not (name.startswith("__") or name.isupper() or name in vars(state))
    }
