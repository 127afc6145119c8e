"""The `callgym` command. Each module here that is named in `COMMANDS` holds one `command`."""

import errno
import importlib
import sys
import warnings
from importlib.metadata import version
from typing import Annotated, Any

import typer

from callgym.cli.output import complain, flags
from callgym.errors import CallgymError

COMMANDS = (
    *("run", "show", "list", "replay", "audit", "score", "calibrate", "infer", "check", "trace", "compare"),
    *("serve", "verify", "drift", "train", "export", "reward-model", "lab"),
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("callgym"))
        raise typer.Exit


def _options(
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Simulators, rewards and audits for training tool-calling models."""


def _flags_of(command: Any) -> set[str]:
    own = {flag for parameter in command.params for flag in parameter.opts}
    return own.union(*map(_flags_of, getattr(command, "commands", {}).values()))


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 on success, 1 for a failed gate, and 2 for bad usage or input."""
    arguments = sys.argv[1:] if arguments is None else arguments
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_options)
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        command = importlib.import_module(f"callgym.cli.{name.replace('-', '_')}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    program = typer.main.get_command(app)
    flags.clear()
    flags.update(_flags_of(program))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            program(arguments, prog_name="callgym")
    except CallgymError as error:
        complain(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        if error.filename is None and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        complain(f"error: {error.filename or 'The output could not be written'}: {error.strerror}.")
        sys.exit(2)
