"""`wrap`: a service from Python code that the user already has."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from typing import Any

from callgym.errors import CallgymError
from callgym.sim.api.service import Service
from callgym.sim.existing.calling import Functions, names
from callgym.sim.existing.copied import CopiedService
from callgym.sim.existing.json_form import is_object
from callgym.sim.existing.live import LiveService
from callgym.sim.existing.outside import class_state, lent_to, require_no_outside_state


def wrap(
    name: str,
    functions: Any,
    *,
    state: Any = None,
    global_state: dict[Any, Any] | None = None,
    reset: Callable[..., Any] | None = None,
    snapshot: Callable[[], Any] | None = None,
    writes: Iterable[str] | None = None,
    errors: tuple[type[Exception], ...] = (ValueError, LookupError),
    failed: Callable[[Any], bool] | None = None,
    bookkeeping: Iterable[str] = (),
    new_ids: Iterable[str] | None = None,
) -> Service:
    """Make a service from existing sync or async code. Type hints and docstrings describe the tools.

    Each episode gets a copy of the state, and the one given is left as it is. A state that cannot be copied needs
    `reset` and `snapshot`; such a service runs one episode at a time and cannot be forked.

    Args:
        name: The service's name.
        functions: An object, which is the state and whose public methods are the tools. Or functions, as a list or
            by tool name, with one of `state`, `global_state`, or `reset` and `snapshot`.
        state: A dict or an object, which each function takes as its first argument.
        global_state: A module's dict that the functions use. Their calls then run one at a time.
        reset: Restores the state before each episode. If it takes an argument, it is given the task's records.
        snapshot: Returns the state as a mapping.
        writes: The names of the tools that change something. By default, all of them.
        errors: The exceptions that are the agent's mistakes, shown to it. Any other leaves the rollout unscored.
        failed: Whether a returned value is an error, for code that does not raise its errors.
        bookkeeping: What goals ignore: a part of the state, a field of any record, or `collection.field`.
        new_ids: The collections whose ids the code makes up, which goals match up to renaming. By default they are
            told by their look.
    """
    ignored, made_up = names(bookkeeping), None if new_ids is None else names(new_ids)
    is_live = reset is not None or snapshot is not None
    forms = [state is not None, global_state is not None, is_live]
    if not any(forms) and _is_instance(functions):
        state, functions = functions, _methods(functions)
    elif sum(forms) != 1 or (reset is None) != (snapshot is None) or not isinstance(functions, Iterable):
        raise CallgymError(
            "Give wrap an instance of a class, or a list of functions with one of: `state=`, `global_state=`, or both "
            "`reset=` and `snapshot=`."
        )
    tools = Functions(_by_name(functions, state), writes, errors, failed)
    if reset is not None and snapshot is not None:
        live = LiveService(name, reset, snapshot, bookkeeping=ignored, new_ids=made_up)
        tools.declare(live, live.run)
        return live
    if not tools.by_name:
        raise CallgymError(f"{name} would have no tools: there are no functions or public methods.")
    require_no_outside_state(tools.by_name, state)
    make = functools.partial(CopiedService, name, tools, bookkeeping=ignored, new_ids=made_up)
    if state is None:
        if not isinstance(global_state, dict):
            raise CallgymError(f"`global_state=` must be a dict, not {type(global_state).__name__}.")
        return make(global_state, lend=functools.partial(lent_to, global_state), takes_state=False)
    if shared := class_state(state):
        state = copy.copy(state)
        vars(state).update(shared)
    if not isinstance(state, dict) and not is_object(state):
        raise CallgymError(f"The state of {name} must be a dict or an object with attributes, not {state!r:.60}.")
    for tool, function in tools.by_name.items():
        first = next(iter(inspect.signature(function).parameters.values()), None)
        if first is None or first.kind > first.POSITIONAL_OR_KEYWORD or first.annotation in _ARGUMENT_TYPES:
            raise CallgymError(f"{tool} must take the state as its first argument. Or use `global_state=`.")
    return make(state, lend=nullcontext, takes_state=True)


_ARGUMENT_TYPES = (str, int, float, bool, "str", "int", "float", "bool")


def _is_instance(given: Any) -> bool:
    return not isinstance(given, type) and bool(_own_classes(given))


def _own_classes(instance: Any) -> list[type]:
    """Its classes, bases first, without those of libraries, whose methods are no tools."""
    libraries = {*sys.stdlib_module_names, "pydantic", "msgspec"}
    # Code that is run without a module has `builtins` for one, but unlike a built-in class it can be changed.
    return [
        kind
        for kind in reversed(type(instance).__mro__)
        if (kind.__module__.partition(".")[0] not in libraries or kind.__module__ == "builtins")
        and any(map(inspect.isfunction, vars(kind).values()))
    ]


def _methods(instance: Any) -> dict[str, Callable[..., Any]]:
    found: dict[str, Callable[..., Any]] = {}
    for kind in _own_classes(instance):
        for name, value in vars(kind).items():
            if name.startswith("_") or (name.startswith("model_") and hasattr(instance, "model_dump")):
                continue
            found.pop(name, None)
            if inspect.isfunction(value):
                found[name] = value
            elif isinstance(value, staticmethod):
                found[name] = _ignoring_state(value.__func__)
    return found


def _ignoring_state(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def method(state: Any, /, **arguments: Any) -> Any:
        return function(**arguments)

    signature = inspect.signature(function, eval_str=True)
    first = inspect.Parameter("_state", inspect.Parameter.POSITIONAL_ONLY)
    method.__signature__ = signature.replace(parameters=[first, *signature.parameters.values()])  # type: ignore[attr-defined]
    return method


def _by_name(functions: Any, state: Any) -> dict[str, Callable[..., Any]]:
    found: dict[str, Callable[..., Any]] = {}
    for name, each in functions.items() if isinstance(functions, Mapping) else ((None, each) for each in functions):
        if not callable(each) or not (name := name or getattr(each, "__name__", None)):
            raise CallgymError(f"{each!r:.60} is not a function with a name. Give a dict of functions by tool name.")
        if name in found and found[name] is not each:
            raise CallgymError(f"Two functions are called {name!r}. Give them as a dict, by tool name.")
        found[name] = each.__func__ if inspect.ismethod(each) and each.__self__ is state else each
    return found
