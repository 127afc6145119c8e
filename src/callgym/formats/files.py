"""Finding log files, and the JSON values in them."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from callgym.errors import CallgymError, UnavailableError
from callgym.formats.options import MAX_LINE_BYTES, Warn

LOG_NAME = re.compile(r"\.(?:(?:json|jsonl|ndjson)(?:\.gz)?|parquet)$", re.IGNORECASE)
_PART_OF_A_TOKEN = re.compile(r"[-+.\w\\]*")
_NAN_ADVANTAGE = re.compile(r'("advantage": ?)(?:NaN|-?Infinity)')
_decode = msgspec.json.Decoder().decode


class BrokenJsonError(CallgymError):
    """Text that is not JSON. `cut_off` says whether it could be the start of a valid value."""

    def __init__(self, cause: str, line: int, cut_off: bool) -> None:
        super().__init__(cause)
        self.line = line
        self.cut_off = cut_off


def logs_in(folder: Path) -> list[Path]:
    """The files below a folder that may be logs, with `2.jsonl` before `10.jsonl`."""
    # TRL's output folder also holds checkpoints, whose JSON files are not logs.
    found = list(folder.glob("completions/completions_*.parquet")) or [
        path
        for path in folder.rglob("*")
        if LOG_NAME.search(path.name)
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def decoded(text: bytes) -> Any:
    """The JSON value in a text. NaN and infinity, which Python's `json` writes, are read as null.

    As an `advantage` they become the text `NaN`, since there they are a fault that the audit must see.
    """
    with suppress(ValueError, RecursionError):
        return _decode(text)
    try:
        value = json.loads(_NAN_ADVANTAGE.sub(r'\1"NaN"', text.decode()), parse_constant=lambda _: None)
        # Half of a surrogate pair, from a model cut off inside a character, could not be written out again.
        return _decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except UnicodeDecodeError as error:
        line = text.count(b"\n", 0, error.start) + 1
        raise BrokenJsonError("this is not UTF-8 text.", line, error.end == len(text)) from None
    except json.JSONDecodeError as error:
        at_last_token = error.msg != "Extra data" and _PART_OF_A_TOKEN.fullmatch(error.doc, error.pos)
        cut_off = bool(at_last_token) or error.msg.startswith("Unterminated")
        cause = f"this is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})."
        raise BrokenJsonError(cause, error.lineno, cut_off) from None
    except (ValueError, RecursionError):
        raise BrokenJsonError("it is nested too deeply, or holds a number too large.", 1, False) from None


def decoded_at(path: Path, line: int | None, text: bytes) -> Any:
    """The JSON value in one of `texts`. An error names the file and the line."""
    try:
        return decoded(text.rstrip())
    except BrokenJsonError as error:
        raise CallgymError(f"{path}, line {line or error.line}: {error}") from None


def parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    try:
        import pyarrow  # type: ignore[import-untyped]
        import pyarrow.parquet  # type: ignore[import-untyped]
    except ImportError:
        raise UnavailableError(f"{path}: reading Parquet needs PyArrow. Install .[parquet].") from None
    try:
        with path.open("rb") as file:
            for batch in pyarrow.parquet.ParquetFile(file).iter_batches(256):
                yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        cause = getattr(error, "strerror", None) or f"this is not a whole Parquet file ({error})"
        raise CallgymError(f"{path}: {cause}.") from None


def _refuse(damage: str) -> None:
    """Raise what would be only a warning in a log, such as a cut-off last line."""
    raise CallgymError(damage.partition(", so ")[0] + ".")


def texts(path: Path, limit: int = MAX_LINE_BYTES, warn: Warn = _refuse) -> Iterator[tuple[int | None, bytes]]:
    """Each line of a JSON Lines file with its number, or the whole of a JSON document with None."""
    try:
        with path.open("rb", buffering=1 << 20) as raw:
            packed = raw.peek(2)[:2] == b"\x1f\x8b"  # type: ignore[attr-defined]
            yield from _texts(gzip.GzipFile(fileobj=raw) if packed else raw, path, limit, warn)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise CallgymError(f"{path}: the gzip data is damaged ({error}).") from None
    except OSError as error:
        raise CallgymError(f"{path}: {error.strerror}.") from None


def _texts(file: IO[bytes] | gzip.GzipFile, path: Path, limit: int, warn: Warn) -> Iterator[tuple[int | None, bytes]]:
    named_json = ".json" in (suffix.lower() for suffix in path.suffixes[-2:])
    number, held = 0, None
    while True:
        try:
            line = file.readline(limit + 1)
        except EOFError:
            if held is None:
                raise
            warn(f"{path}, line {number + 1}: the gzip data is cut off here, so the rest was skipped.")
            line = b""
        if not line:
            break
        number += 1
        too_long = len(line) > limit
        line = line.removeprefix(codecs.BOM_UTF8)
        if line.isspace() or not line:
            continue
        if held is None and (line.strip() in (b"[", b"{") or (named_json and (too_long or _is_partial(line)))):
            yield None, b"\n" * (number - 1) + line + file.read()
            return
        if held:
            yield held
        if too_long:
            raise CallgymError(f"{path}, line {number}: it is over the limit of {limit:,} bytes (`max_line_bytes=`).")
        held = number, line
    if held and _is_partial(held[1]):
        warn(f"{path}, line {held[0]}: the last line is cut off, so it was skipped.")
    elif held:
        yield held


def _is_partial(line: bytes) -> bool:
    """Whether the line is the start of a JSON value that does not end on it."""
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        try:
            decoded(line.rstrip())
        except BrokenJsonError as error:
            return error.cut_off and line.lstrip().startswith((b"{", b"["))
    return False
