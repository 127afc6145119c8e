"""The options of every command that reads logs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from callgym.cli.options import option_group
from callgym.cli.output import complain
from callgym.formats.options import MAX_LINE_BYTES, ReadOptions, once_each

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Rollout files, other systems' logs, or folders of them.")
]


def _option(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Reading logs", **settings)


def _reading(
    task_key: Annotated[str | None, _option("The key that names the task. Dots reach inside objects.")] = None,
    group_key: Annotated[str | None, _option("The key that names the group.")] = None,
    step_key: Annotated[str | None, _option("The key of the training step.")] = None,
    reward_key: Annotated[str | None, _option("The key of the reward.")] = None,
    success_key: Annotated[str | None, _option("The key or reward component that gives success.")] = None,
    success_threshold: Annotated[float | None, _option("The least reward that is a success.")] = None,
    messages_key: Annotated[str | None, _option("The key of the messages.")] = None,
    references: Annotated[Path | None, _option("A file of the right calls for each task id.")] = None,
    tools: Annotated[Path | None, _option("A file of tool schemas.")] = None,
    writes: Annotated[list[str] | None, _option("The tools that write: names or patterns, with commas.")] = None,
    failure_signs: Annotated[
        list[str] | None, _option("Text in a result that means the call failed. Repeat it for several.")
    ] = None,
    max_line_mb: Annotated[int, _option("The longest line to read.", min=1)] = MAX_LINE_BYTES // 10**6,
) -> ReadOptions:
    return ReadOptions(
        task_key=task_key,
        group_key=group_key,
        step_key=step_key,
        reward_key=reward_key,
        success_key=success_key,
        success_threshold=success_threshold,
        messages_key=messages_key,
        references=references,
        tools=tools,
        writes=[name.strip() for names in writes for name in names.split(",") if name.strip()] if writes else None,
        failure_signs=failure_signs,
        max_line_bytes=max_line_mb * 10**6,
        warn=once_each(lambda text: complain(f"warning: {text}")),
    )


with_reading = option_group("reading", _reading)
"""Gives a command the reader's flags, as its keyword argument `reading`."""
