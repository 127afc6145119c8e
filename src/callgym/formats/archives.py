"""Unpacking zip archives, and the limits on what any packed log may unpack to."""

import io
import itertools
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from callgym.formats.options import WholeLogError

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_UNPACKED_BYTES = 500_000_000
"""For what is held whole: a packed JSON document, or one member of a zip archive."""
MAX_RATIO = 500
"""Past that size, a file may unpack to this many times its own."""
MAX_DIRECTORY_BYTES = 32_000_000
"""For a zip archive's list of members. That is about 400,000 of them."""

_LOCAL_HEADER = struct.Struct("<26xHH")
_ZSTANDARD = 93


def check_whole(what: str, unpacked: int) -> None:
    """Refuse a packed value that is too large to hold."""
    if unpacked > MAX_UNPACKED_BYTES:
        raise WholeLogError(
            f"{what} unpacks to over the limit of {MAX_UNPACKED_BYTES:,} bytes. If you trust it, unpack it first."
        )


def check_total(packed: int, unpacked: int) -> None:
    """Refuse a file that unpacks to far more than a log of its size does."""
    if unpacked > max(MAX_UNPACKED_BYTES, MAX_RATIO * packed):
        raise WholeLogError(
            f"it unpacks to over the limit, which is {MAX_UNPACKED_BYTES:,} bytes or {MAX_RATIO} times its size. "
            "If you trust it, save it as plain JSON first."
        )


def is_zip(path: Path) -> bool:
    """Whether the file starts as a zip archive does. A pipe is not looked at, since that would use it up."""
    try:
        if not path.is_file():
            return False
        with path.open("rb", buffering=0) as file:
            return file.read(2) == b"PK"
    except OSError:
        return False


class _DirectoryFile(io.FileIO):
    """`zipfile` takes the list of members in one read, so refusing that read costs nothing however many there are."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MAX_DIRECTORY_BYTES:
            raise WholeLogError(f"its list of members is over the limit of {MAX_DIRECTORY_BYTES:,} bytes.")
        return super().read(size)


class Archive:
    """The members of a zip archive. Of those with one name, the last counts.

    The sizes that it declares are checked against the limits first, and no member is unpacked past its declared size.
    `zipfile` only lists them: before Python 3.14 it lacks Zstandard, and lets members overlap.
    """

    def __init__(self, file: io.BufferedReader, members: list[zipfile.ZipInfo]) -> None:
        self._file, size = file, file.seek(0, io.SEEK_END)
        spans = sorted((each.header_offset, _LOCAL_HEADER.size + each.compress_size) for each in members)
        if any(start + length > end for (start, length), (end, _) in itertools.pairwise([(0, 0), *spans, (size, 0)])):
            raise WholeLogError("the zip archive is damaged: its members overlap.")
        self.members = {each.filename: each for each in members}
        check_whole("a member", max((each.file_size for each in self.members.values()), default=0))
        check_total(size, sum(each.file_size for each in self.members.values()))

    def read(self, name: str) -> bytes:
        member = self.members[name]
        self._file.seek(member.header_offset)
        self._file.seek(sum(_LOCAL_HEADER.unpack(self._file.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
        data = _unpacked(self._file.read(member.compress_size), member.compress_type, member.file_size + 1)
        if data is None or (len(data), zlib.crc32(data)) != (member.file_size, member.CRC):
            raise WholeLogError("the zip archive is damaged: a member does not match its declared size and checksum.")
        return data


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    try:
        with _DirectoryFile(path) as directory, zipfile.ZipFile(directory) as listed:
            members = listed.infolist()
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
        raise WholeLogError("the zip archive is cut off or damaged.") from None
    with path.open("rb") as file:
        yield Archive(file, members)


def _unpacked(packed: bytes, method: int, most: int) -> bytes | None:
    """At most `most` bytes of a member, or None if it is damaged."""
    if method == zipfile.ZIP_STORED:
        return packed
    if method == zipfile.ZIP_DEFLATED:
        try:
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, most)
        except zlib.error:
            return None
    if method != _ZSTANDARD:
        raise WholeLogError(f"a member is packed with zip method {method}. Only Deflate and Zstandard are read.")
    try:
        # A member may be several frames, and only the file interface reads on past the first.
        return bytes(zstd.ZstdFile(io.BytesIO(packed)).read(most))
    except (zstd.ZstdError, EOFError):
        return None
