"""`callgym infer`: write what was guessed from a spec as a corrections file."""

import os
import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from callgym.cli.options import Force, Json
from callgym.cli.output import print_json, say
from callgym.errors import CallgymError
from callgym.files.writing import write_file


def command(
    spec: Annotated[Path, typer.Argument(metavar="SPEC", help="An OpenAPI spec, or your corrections to one.")],
    out: Annotated[Path, typer.Option(help="The corrections file to write, ending in .yaml.")],
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write what callgym guesses from a spec as a file that you can correct, with the doubtful guesses first."""
    from callgym.apis.inferred.guesses import as_file, guesses
    from callgym.apis.inferred.service import Simulation
    from callgym.apis.inferred.sources import read_sources
    from callgym.apis.inferred.trial import run_trial

    if out.suffix.lower() not in (".yaml", ".yml"):
        raise CallgymError(f"{out}: corrections are YAML, so `out=` must end in .yaml.")
    sources = read_sources(spec, None, None)
    if out.exists() and out.samefile(sources.spec.source):
        raise CallgymError(f"{out} is the spec itself. Name another file to write.")
    simulation = Simulation(sources.spec, "api", {}, sources.corrections)
    run_trial(simulation)
    found, named = guesses(simulation), {"spec": spec, **sources.named}
    folder = out.resolve().parent
    own = {key: os.path.relpath(x.resolve(), folder) if isinstance(x, Path) else x for key, x in named.items()}
    # Any file there may hold the user's edits, even one that this command wrote.
    write_file(out, as_file(found, own | dict(sources.corrections.given)).encode(), None if force else lambda _: False)
    counts = Counter(guess.kind for guess in found)
    if as_json:
        print_json({"out": str(out), "guesses": dict(counts), "inferred": simulation.summary()})
    else:
        say(simulation.summary().headline)
        say(f"Wrote {out}, with {counts['failed']} failed operations and {counts['doubtful']} doubtful guesses first.")
        say(f"Correct it, then run: callgym check {shlex.quote(str(out))}")
