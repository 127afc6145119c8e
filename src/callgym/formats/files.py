"""Finding log files, and the JSON values in them."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from callgym.errors import CallgymError, UnavailableError
from callgym.formats import archives
from callgym.formats.options import MAX_LINE_BYTES, Warn, WholeLogError
from callgym.formats.side_files import without_side_files

LOG_NAME = re.compile(r"\.(?:(?:json|jsonl|ndjson)(?:\.gz|\.zst)?|parquet|eval)$", re.IGNORECASE)
MAX_BLANK_LINES = 100_000
"""How many blank lines a packed file may have, beyond `_BLANKS_PER_LINE` for each other line."""
_BLANKS_PER_LINE = 10
_LEAST_ROW_BYTES = 100
_PART_OF_A_TOKEN = re.compile(r"[-+.\w\\]*")
_BETWEEN_OBJECTS = re.compile(rb"\n\}\s*+(?=\{)")
_NAN_ADVANTAGE = re.compile(r'("advantage": ?)(?:NaN|-?Infinity)')
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"\x28\xb5": archives.zstd.open}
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
    return sorted(without_side_files(found), key=in_number_order)


def in_number_order(name: Path | str) -> str:
    """A sort key that puts `2` before `10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name))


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
        raise CallgymError(f"{path}, line {(line or 1) + error.line - 1}: {error}") from None


def document(path: Path) -> Any:
    """The one JSON value in a file that goes with a log, such as its verdict."""
    found = [decoded_at(path, line, text) for line, text in texts(path)]
    if len(found) != 1:
        raise CallgymError(f"{path}: it must hold one JSON value.")
    return found[0]


def parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    try:
        import pyarrow  # type: ignore[import-untyped]
        import pyarrow.parquet  # type: ignore[import-untyped]
    except ImportError:
        raise UnavailableError(f"{path}: reading Parquet needs PyArrow. Install .[parquet].") from None
    try:
        with path.open("rb") as file:
            yield from _rows(pyarrow.parquet.ParquetFile(file), path.stat().st_size)
    except WholeLogError as error:
        raise error.at(str(path)) from None
    except (pyarrow.ArrowException, OSError) as error:
        cause = getattr(error, "strerror", None) or f"this is not a whole Parquet file ({error})"
        raise CallgymError(f"{path}: {cause}.") from None


def _rows(table: Any, size: int) -> Iterator[dict[str, Any]]:
    declared = [table.metadata.row_group(at).total_byte_size for at in range(table.num_row_groups)]
    archives.check_total(size, max(sum(declared), table.metadata.num_rows * _LEAST_ROW_BYTES))
    # A value is stored once however many rows repeat it, so any row may be as large as its whole group.
    at_once = min(256, archives.MAX_UNPACKED_BYTES // max([1, *declared]) or 1)
    unpacked = 0
    for batch in table.iter_batches(at_once):
        unpacked += batch.nbytes
        archives.check_total(size, unpacked)
        yield from batch.to_pylist()


def _refuse(damage: str) -> None:
    """Raise what would be only a warning in a log, such as a cut-off last line."""
    raise CallgymError(damage.partition(", so ")[0] + ".")


def texts(path: Path, limit: int = MAX_LINE_BYTES, warn: Warn = _refuse) -> Iterator[tuple[int | None, bytes]]:
    """Each line of a JSON Lines file with its number, or the whole of a JSON document with None."""
    try:
        with path.open("rb", buffering=1 << 20) as raw:
            unpack = _UNPACKERS.get(raw.peek(2)[:2])  # type: ignore[attr-defined]
            yield from _texts(unpack(raw) if unpack else raw, raw, path, limit, warn)
    except WholeLogError as error:
        raise error.at(str(path)) from None
    except (gzip.BadGzipFile, zlib.error, archives.zstd.ZstdError, EOFError) as error:
        raise CallgymError(f"{path}: the packed data is damaged ({error}).") from None
    except OSError as error:
        raise CallgymError(f"{path}: {error.strerror}.") from None


def _texts(file: IO[bytes], raw: IO[bytes], path: Path, limit: int, warn: Warn) -> Iterator[tuple[int | None, bytes]]:
    named_json = ".json" in (suffix.lower() for suffix in path.suffixes[-2:])
    is_packed = file is not raw
    size = path.stat().st_size
    number, held = 0, None
    blank_lines = blank_bytes = 0
    while True:
        try:
            line = file.readline(limit + 1)
        except EOFError:
            if held is None:
                raise
            warn(f"{path}, line {number + 1}: the packed data is cut off here, so the rest was skipped.")
            line = b""
        if not line:
            break
        number += 1
        too_long = len(line) > limit
        line = line.removeprefix(codecs.BOM_UTF8)
        if line.isspace() or not line:
            blank_lines, blank_bytes = blank_lines + 1, blank_bytes + len(line)
            if is_packed:
                _check_blanks(blank_lines - _BLANKS_PER_LINE * (number - blank_lines), blank_bytes)
            continue
        if held is None and (line.strip() in (b"[", b"{") or (named_json and (too_long or _is_partial(line)))):
            start = b"\n" * (number - 1) + line
            yield from _documents(_unpacked(start, file) if is_packed else start + file.read())
            return
        if is_packed and size:
            archives.check_total(size, file.tell())
        if held:
            yield held
        if too_long:
            raise CallgymError(f"{path}, line {number}: it is over the limit of {limit:,} bytes (`max_line_bytes=`).")
        held = number, line
    if held and _is_partial(held[1]):
        warn(f"{path}, line {held[0]}: the last line is cut off, so it was skipped.")
    elif held:
        yield held


def _documents(text: bytes) -> Iterator[tuple[int | None, bytes]]:
    """The text as one document, or each of the indented objects that `jq` makes of JSON Lines, with its first line."""
    start, line = 0, 1
    for gap in _BETWEEN_OBJECTS.finditer(text):
        yield line, text[start : gap.end()]
        start, line = gap.end(), line + text.count(b"\n", start, gap.end())
    yield line if start else None, text[start:]


def _check_blanks(spare_lines: int, size: int) -> None:
    if spare_lines > MAX_BLANK_LINES or size > archives.MAX_UNPACKED_BYTES:
        raise WholeLogError(
            f"its blank lines are over the limit of {MAX_BLANK_LINES:,} lines or {archives.MAX_UNPACKED_BYTES:,} bytes."
        )


def _unpacked(start: bytes, file: IO[bytes]) -> bytes:
    """A packed document, given what has been read of it."""
    parts, size = [start], len(start)
    while part := file.read(1 << 20):
        parts.append(part)
        size += len(part)
        archives.check_whole("the JSON document", size)
    return b"".join(parts)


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
