"""`callgym score`"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from callgym.cli.options import Data, Force, Json
from callgym.cli.output import complain, print_json, print_table, say
from callgym.cli.reading import Files, with_reading
from callgym.errors import CallgymError
from callgym.formats import ReadOptions
from callgym.formats.files import logs_in, texts
from callgym.formats.native import write_lines
from callgym.formats.summary import LogSummary
from callgym.rollout import Rollout

if TYPE_CHECKING:
    from callgym.rewards import Scores


@with_reading
def command(
    files: Files,
    out: Annotated[Path, typer.Option(help="The rollout file to write.")],
    reward: Annotated[str, typer.Option(help="A preset from `callgym list`, or a TOML file.")] = "outcome",
    data: Data = None,
    force: Force = False,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Give saved rollouts rewards and per-turn advantages. No model is called."""
    from callgym.rewards import load_reward
    from callgym.rewards.scoring import score_stream

    ready = load_reward(reward)
    in_place = any(path.exists() and out.exists() and path.samefile(out) for path in files)
    if not in_place and any(out.resolve() in map(Path.resolve, logs_in(path)) for path in files if path.is_dir()):
        raise CallgymError(f"{out} is among a folder's logs, so it would be read too. Give an --out elsewhere.")
    measured: list[Scores] = []
    read = LogSummary()

    def lines() -> Iterator[bytes]:
        for rollout, scores in score_stream(passes(files, data, reading, read), ready):
            measured.append(scores)
            if not in_place:
                rollout.is_copy = True
            elif len(files) > 1:
                rollout.is_copy = msgspec.UNSET
            yield rollout.to_json()
        if in_place and read.skipped:
            raise CallgymError(f"{out} would lose the rows that were skipped. Give an --out elsewhere.")

    # A server keeps its file from other users, since the goals are in it.
    private = any(path.is_file() and not path.stat().st_mode & 0o077 for path in files)
    write_lines(lines(), out, None if force else partial(_loses_nothing, in_place=in_place), private=private)
    summary: dict[str, Any] = _summary(measured) | {"reward": ready.name, "out": str(out)}
    for line in _warnings(measured):
        complain(f"warning: {line}")
    if as_json:
        print_json(summary)
        return
    rows = [[name, *each.values()] for name, each in summary["components"].items()]
    print_table(["component", "mean", "rollouts"], rows)
    mean = "" if summary["mean_reward"] is None else f" Mean reward {summary['mean_reward']:.3f}."
    say(f"Scored {len(measured) - summary['unscored']:,} of {len(measured):,} rollouts under {ready.name}.{mean}")
    say(f"See one with: callgym show {out}")


def passes(
    files: list[Path], data: list[Path] | None, reading: ReadOptions, summary: LogSummary | None = None
) -> Callable[[], Iterable[Rollout]]:
    """A function that reads the files anew. With a benchmark's data, it replays its logs as the audit does."""
    from callgym.diagnose.source import rollouts_from

    if all(path.is_file() or path.is_dir() for path in files):
        return lambda: rollouts_from(files, data, [], reading, summary)
    # A pipe can be read only once.
    held = list(rollouts_from(files, data, [], reading, summary))
    return lambda: held


class _Origin(msgspec.Struct):
    suite_version: int | None = None
    is_copy: bool = False


def _loses_nothing(out: Path, in_place: bool) -> bool:
    """Whether `out` may be replaced: it is an earlier scoring's copy, or our own rollouts being scored in place."""
    try:
        # A file that is cut off raises, and so is kept: it is a run to resume, or an archive to recover.
        origins = (msgspec.json.decode(line, type=_Origin) for _, line in texts(out))
        return all(each.is_copy or (in_place and each.suite_version is not None) for each in origins)
    except (CallgymError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def _summary(measured: list["Scores"]) -> dict[str, Any]:
    totals = [each.total for each in measured if each.total is not None]
    values: defaultdict[str, list[float]] = defaultdict(list)
    for each in measured:
        for name, value in each.components.items() if each.total is not None else ():
            values[name] += [] if value is None else [value]
    return {
        "rollouts": len(measured),
        "unscored": len(measured) - len(totals),
        "groups": len({each.group for each in measured}),
        "mean_reward": fmean(totals) if totals else None,
        "components": {
            name: {"mean": fmean(known) if known else None, "rollouts": len(known)} for name, known in values.items()
        },
    }


def _warnings(measured: list["Scores"]) -> Iterator[str]:
    scored = [each for each in measured if each.total is not None]
    for reason, count in Counter(each.unscored for each in measured if each.unscored).most_common(3):
        yield f"{count:,} of {len(measured):,} rollouts are unscored: {reason}"
    for (name, reason), count in Counter(item for each in scored for item in each.missing.items()).most_common(10):
        yield f"{name} is left out of the reward of {count:,} of {len(measured):,} rollouts: {reason}"
    if alone := list(Counter(each.group for each in scored).values()).count(1):
        yield f"{alone:,} of {len(measured):,} rollouts are alone in their group, so their advantage is 0"
