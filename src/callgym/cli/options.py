"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file to write, whatever it holds.")]
ForceResume = Annotated[bool, typer.Option("--force", help="Resume though your own code has changed.")]
Data = Annotated[
    list[Path] | None, typer.Option("--data", help="A benchmark's checkout or its data folder. Default: CALLGYM_DATA.")
]
SuiteName = Annotated[
    str,
    typer.Argument(metavar="SUITE", help="A name from `callgym list`, a YAML file, an OpenAPI spec, or module:attr."),
]
Split = Annotated[str | None, typer.Option("--split", help="Such as train or test.")]
Level = Annotated[
    list[str] | None, typer.Option("--level", metavar="1-5", help="Only tasks of these levels, such as 3 or 1,2.")
]
Seed = Annotated[int, typer.Option("--seed", help="Fixes whatever is drawn at random.")]
Suites = Annotated[
    list[str] | None,
    typer.Option("--suite", help="The YAML file or module:attr of a suite of your own that the rollouts came from."),
]


def judge_name(named: str | None, user: str | None, agent: str | None) -> str | None:
    """The model that judges. It is never the agent's by default, which would then be paid for agreeing with itself."""
    return named or (user if user != agent else None)


def option_group(name: str, build: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A decorator that gives a command the parameters of `build` as options, and its result as the argument `name`."""
    shared = inspect.signature(build).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            built = build(**{key: given.pop(key) for key in shared})
            command(**given, **{name: built})

        every = {**inspect.signature(command, eval_str=True).parameters, **shared}
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for key, each in every.items() if key != name]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _tools(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Tools", **more)


def _budget(
    max_tools: Annotated[int | None, _tools("Those that a task needs, and look-alikes up to this many.", min=1)] = None,
    max_tool_tokens: Annotated[int | None, _tools("The same, up to about this many tokens.", min=1)] = None,
    tool_search: Annotated[
        bool, _tools("Offer a search for tools: always, or beside a limit to tasks that do not fit.", "--tool-search")
    ] = False,
) -> dict[str, Any]:
    return {"max_tools": max_tools, "max_tool_tokens": max_tool_tokens, "tool_search": tool_search}


with_budget = option_group("budget", _budget)
"""Gives a command the flags of a budget for tools, as its keyword argument `budget`: keywords for `callgym.load`."""
