"""Reading and writing callgym's own rollout files."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import msgspec

from callgym.errors import CallgymError
from callgym.files.writing import IsOurs, replacing
from callgym.formats.base import LogFormat
from callgym.formats.columns import Row, as_number
from callgym.formats.options import Location, WholeLogError
from callgym.redaction import redacted_settings
from callgym.rollout import FORMAT, Rollout

_decode = msgspec.json.Decoder(Rollout).decode


def from_line(line: bytes) -> Rollout | None:
    """The rollout in a line exactly as `write` writes it, decoded in one pass. None for any other line."""
    if not line.startswith(b'{"format":'):
        return None
    try:
        rollout = _decode(line)
    except (ValueError, RecursionError):
        return None
    return _redacted(rollout) if rollout.format == FORMAT and rollout.turns else None


class NativeFormat(LogFormat):
    name, takes_keys = "callgym", False
    from_line = staticmethod(from_line)

    def recognises(self, row: Row) -> bool:
        # Other logs use `format` too, as the name of a reward.
        if type(version := row.get("format")) is not int or self.file.is_parquet:
            return False
        return version > FORMAT or (version > 0 and {"task_id", "success"} <= row.keys())

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        if row["format"] > FORMAT:
            raise WholeLogError(
                f"this rollout has format {row['format']}, and this version of callgym reads up to format {FORMAT}. "
                "Upgrade callgym to read it."
            )
        row = {**row, "task_id": str(row["task_id"]), "reward": as_number(row.get("reward"), "reward")}
        try:
            rollout = msgspec.convert(row, Rollout, strict=False)
        except msgspec.ValidationError as error:
            raise CallgymError(f"{str(error).replace('`$.', '`')}.") from None
        if not rollout.turns and not rollout.calls:
            derived = Rollout.from_messages(rollout.messages, task_id=rollout.task_id)
            rollout.messages, rollout.turns, rollout.calls = derived.messages, derived.turns, derived.calls
        yield _redacted(rollout)


def _redacted(rollout: Rollout) -> Rollout:
    if rollout.settings:
        rollout.settings = redacted_settings(rollout.settings)
    return rollout


def write(rollouts: Iterable[Rollout], path: Location) -> int:
    """Store rollouts as JSON Lines, gzipped if the name ends in `.gz`, and return how many.

    The file is replaced only once all are written, so a failure leaves what was there. One that a run or a server is
    writing is refused.
    """
    return write_lines((rollout.to_json() for rollout in rollouts), path, None)


def write_lines(lines: Iterable[bytes], path: Location, is_ours: IsOurs | None, *, private: bool = False) -> int:
    count, is_packed = 0, Path(path).suffix.lower() == ".gz"
    with (
        replacing(path, is_ours, private=private) as raw,
        gzip.GzipFile("", "wb", 6, raw, mtime=0) if is_packed else nullcontext(raw) as file,
    ):
        for line in lines:
            file.write(line + b"\n")
            count += 1
    return count
