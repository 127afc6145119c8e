import gzip
import io
import json
import random
import struct
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from callgym.formats import archives, files
from callgym.formats.options import WholeLogError
from tests.formats.logs import lines, read, row, saved
from tests.formats.producers.test_inspect_ai import HEADER, sample

LIMIT = 100_000


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", LIMIT)
    monkeypatch.setattr(archives, "MAX_RATIO", 20)
    monkeypatch.setattr(archives, "MAX_DIRECTORY_BYTES", 20_000)
    monkeypatch.setattr(files, "MAX_BLANK_LINES", 500)


def packed(*members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        archive.writestr("header.json", json.dumps(HEADER))
        for number, member in enumerate(members):
            archive.writestr(f"samples/{number}_epoch_1.json", member)
    return data.getvalue()


def with_last_entry(archive, **fields):
    """The archive with fields of its directory's last entry changed."""
    data = bytearray(archive)
    for name, value in fields.items():
        form, at = {"method": ("<H", 10), "crc": ("<L", 16), "size": ("<L", 24), "offset": ("<L", 42)}[name]
        struct.pack_into(form, data, data.rindex(b"PK\x01\x02") + at, value)
    return bytes(data)


def padded(size):
    return json.dumps(sample()) + " " * size


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (packed(padded(LIMIT)), "a member unpacks to over the limit of 100,000 bytes"),
        (packed(*[padded(LIMIT // 2)] * 5), "over the limit, which is 100,000 bytes or 20 times its size"),
        (with_last_entry(packed(padded(5 * LIMIT)), size=500), "does not match its declared size"),
        (with_last_entry(packed(padded(0), padded(0)), offset=0), "members overlap"),
        (with_last_entry(packed(padded(0)), offset=10**9), "members overlap"),
        (packed(*["{}"] * 400), "list of members is over the limit"),
        (packed(padded(0), method=zipfile.ZIP_BZIP2), "zip method 12"),
        (packed(padded(0))[:-40], "cut off or damaged"),
        (packed(padded(0), "{oops"), "sample 2: this is not valid JSON"),
        (gzip.compress(b"[\n" + b" " * LIMIT + b"]"), "the JSON document unpacks to over the limit"),
        (gzip.compress(b"\n" * 1000), "blank lines are over the limit"),
        (gzip.compress((lines([row()]) + "\n" * 400).encode() * 3), "blank lines are over the limit"),
        (gzip.compress((" " * 30_000 + "\n").encode() * 4), "blank lines are over the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_archive_that_is_damaged_or_past_a_limit_is_refused_even_in_a_folder(tmp_path, content, message):
    saved(tmp_path / "good.jsonl", [row()])
    with pytest.raises(WholeLogError, match=f"log.eval.*{message}"):
        read(saved(tmp_path / "log.eval", content).parent)


def test_references_that_repeat_a_text_count_against_the_limit(tmp_path):
    text = "a" * (LIMIT // 4)
    attached = sample(messages=[{"role": "user", "content": "attachment://1"}] * 5, attachments={"1": text})
    with zipfile.ZipFile(tmp_path / "pooled.eval", "w") as archive:
        archive.writestr("header.json", json.dumps(HEADER))
        archive.writestr("samples/1_epoch_1/sample.json", json.dumps({"id": 1, "message_refs": [[0, 1]] * 5}))
        archive.writestr("samples/1_epoch_1/messages/0.json", json.dumps([{"role": "user", "content": text}]))
    for path in (tmp_path / "pooled.eval", saved(tmp_path / "attached.eval", packed(json.dumps(attached)))):
        with pytest.raises(WholeLogError, match="the sample unpacks to over the limit"):
            read(path)


def test_a_member_is_never_unpacked_past_its_declared_size():
    assert len(archives._unpacked(gzip.compress(bytes(LIMIT))[10:], zipfile.ZIP_DEFLATED, 9)) == 9


def test_large_honest_logs_are_read(tmp_path):
    text = "".join(lines([row(random.Random(number).randbytes(40).hex())]) + "\n\n" for number in range(300)).encode()
    assert len(text) > LIMIT and len(read(saved(tmp_path / "log.jsonl.gz", gzip.compress(text)))) == 300
    assert len(read(saved(tmp_path / "log.eval", packed(*[padded(LIMIT // 2)] * 5, method=zipfile.ZIP_STORED)))) == 5
    assert len(read(saved(tmp_path / "log.json", "[\n" + json.dumps(row()) + " " * LIMIT + "]"))) == 1


def test_a_zstandard_member_may_be_several_frames(tmp_path):
    zstd, text = archives.zstd, padded(0).encode()
    frames = packed(zstd.compress(text[:50]) + zstd.compress(text[50:]), method=zipfile.ZIP_STORED)
    archive = with_last_entry(frames, method=93, size=len(text), crc=zipfile.crc32(text))
    assert read(saved(tmp_path / "log.eval", archive))[0].success


@pytest.mark.parametrize("use_dictionary", [True, False])
def test_parquet_past_the_limit_is_refused(tmp_path, use_dictionary):
    table = pyarrow.Table.from_pylist([{"messages": [{"role": "user", "content": "a" * 20_000}]}] * 20)
    pyarrow.parquet.write_table(table, tmp_path / "log.parquet", use_dictionary=use_dictionary, compression="zstd")
    with pytest.raises(WholeLogError, match=r"log\.parquet: it unpacks to over the limit"):
        read(tmp_path / "log.parquet")


@pytest.mark.parametrize("pack", [gzip.compress, archives.zstd.compress])
def test_packed_lines_are_refused_far_past_any_honest_ratio(tmp_path, pack):
    path = saved(tmp_path / "log.jsonl", pack(lines([row(padding="a" * 500_000)] * 4).encode()))
    with pytest.raises(WholeLogError, match="20 times its size"):
        read(path)
