import gzip
import json

import pytest

from callgym import CallgymError, formats
from tests.formats.logs import lines, read, row, saved

ROWS = [row("a", 1.0), row("a", 0.0), row("b", 1.0)]
CLEAN = lines(ROWS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bom.jsonl", "\ufeff" + CLEAN),
        ("joined.jsonl", "".join("\ufeff" + lines([each]) for each in ROWS)),
        ("crlf.jsonl", CLEAN.replace("\n", "\r\n")),
        ("blank.jsonl", "\n \n" + CLEAN.replace("\n", "\n\r\n\n")),
        ("unended.jsonl", CLEAN.rstrip()),
        ("escaped.jsonl", "\n".join(map(json.dumps, ROWS))),
        ("text.jsonl", CLEAN.replace(": 1.0", ': "1.0"').replace(": 0.0", ': "0"')),
        ("bool.jsonl", CLEAN.replace(": 1.0", ": true").replace(": 0.0", ": false")),
        ("empty-content.jsonl", CLEAN.replace("null", '""')),
        ("nan.jsonl", lines([each | {"kl": float("nan")} for each in ROWS])),
        ("lines.json", CLEAN),
        ("lines.txt", CLEAN),
        ("array.json", json.dumps(ROWS)),
        ("indented.json", "\ufeff" + json.dumps(ROWS, indent=2).replace("\n", "\r\n")),
        ("row-a-line.json", "[" + ",\n".join(map(json.dumps, ROWS)) + "]"),
        ("wrapped.json", json.dumps({"rollouts": ROWS})),
        ("packed.jsonl.gz", gzip.compress(("\ufeff" + CLEAN).encode())),
        ("unpacked-by-a-browser.jsonl.gz", CLEAN),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, name, content):
    clean = read(saved(tmp_path / "clean.jsonl", CLEAN))
    assert [rollout.success for rollout in clean] == [True, False, True]
    assert read(saved(tmp_path / name, content)) == clean


def test_a_last_line_cut_at_any_byte_is_skipped_with_a_warning(tmp_path):
    last = '{"task_id": "é\\u00e9🙏", "kl": NaN, "n": -1.5e-3, "ok": true, "x": null, "messages": []}'.encode()
    for end in range(1, len(last)):
        notes = []
        assert len(read(saved(tmp_path / "cut.jsonl", CLEAN.encode() + last[:end]), notes)) == 3, last[:end]
        assert "cut.jsonl, line 4: the last line is cut off" in notes[0]


def test_cut_off_gzip_keeps_its_whole_lines(tmp_path):
    packed = gzip.compress(CLEAN.encode(), compresslevel=0)
    notes = []
    assert len(read(saved(tmp_path / "cut.jsonl.gz", packed[:-50]), notes)) == 2
    assert "line 3: the packed data is cut off" in notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(ROWS[:1]) + '{"task_id": "a", "rew\n' + CLEAN, "line 2: this is not valid JSON"),
        (CLEAN + "Killed", "line 4: this is not valid JSON"),
        (CLEAN + '{"a" 1}\n', "line 4: this is not valid JSON"),
        (CLEAN.encode() + '{"task_id": "é"}\n'.encode("latin-1"), "line 4: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        ("[" * 100_000 + "]" * 100_000, "line 1: it is nested too deeply"),
        ('[\n{"a": 1},\n{"a" 1}\n]', "line 3: this is not valid JSON"),
        (b"\x1f\x8b\x08 not gzip after all" * 9, "packed data is damaged"),
        ("\n", "there are no rollouts"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_other_damage_is_an_error_that_names_file_and_line(tmp_path, content, message):
    with pytest.raises(CallgymError, match=f"bad.jsonl.*{message}"):
        read(saved(tmp_path / "bad.jsonl", content))


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        ("7\n", "a rollout must be an object"),
        ('{"task_id": "a", "reward": 1}\n', "there is no list of messages"),
        ('{"reward": 1, "messages": []}\n', "some rollouts of this file name their task"),
        (lines([row(reward="high")]), "'reward' must be a number, not 'high'"),
        (lines([row(messages=["hello"])]), "message 1: it must be an object"),
    ],
    ids=range(5),
)
def test_an_odd_row_costs_one_row_and_is_named(tmp_path, odd, message):
    rollouts = read(saved(tmp_path / "odd.jsonl", CLEAN + odd + CLEAN), notes := [])
    assert rollouts == read(saved(tmp_path / "clean.jsonl", CLEAN * 2))
    assert f"Skipped a row. {tmp_path / 'odd.jsonl'}, line 4: {message}" in "".join(notes)
    with pytest.raises(CallgymError, match=f"line 4: {message}.*4 of 7 rows cannot be read"):
        read(saved(tmp_path / "mostly.jsonl", CLEAN + odd * 4))


def test_a_line_over_the_limit_is_refused_but_a_document_is_not(tmp_path):
    with pytest.raises(CallgymError, match="line 1: it is over the limit of 100 bytes"):
        read(saved(tmp_path / "long.jsonl", CLEAN), max_line_bytes=100)
    assert len(read(saved(tmp_path / "long.json", json.dumps(ROWS)), max_line_bytes=100)) == 3


def test_half_a_character_can_be_read_and_written_again(tmp_path):
    text = json.dumps(row(messages=[{"role": "assistant", "content": "cut \ud83d"}]))
    formats.write(read(saved(tmp_path / "half.jsonl", text)), tmp_path / "out.jsonl")
    assert read(tmp_path / "out.jsonl")[0].messages[0]["content"] == "cut ?"


def test_a_folder_is_read_in_step_order_without_its_other_files(tmp_path):
    for step in (10, 2):
        saved(tmp_path / "run" / f"{step}.jsonl", [row(step=step)])
    saved(tmp_path / "config.json", '{"api_key": "sk-secret"}')
    saved(tmp_path / ".cache" / "3.jsonl", [row(step=3)])
    saved(tmp_path / "notes.txt", "hello")
    notes = []
    assert [rollout.step for rollout in read([tmp_path, tmp_path / "run" / "2.jsonl"], notes)] == [2, 10]
    assert "config.json" in notes[0]
    assert "given twice" in notes[1]
    assert "sk-secret" not in str(notes)


def test_a_stream_gives_rollouts_before_it_has_read_the_file(tmp_path):
    rollouts = formats.stream(saved(tmp_path / "late.jsonl", CLEAN * 100 + "damage\n" + CLEAN))
    assert next(rollouts).task_id == "a"


def test_warnings_are_python_warnings_unless_taken(tmp_path):
    with pytest.warns(formats.LogWarning, match="Guessed from their names"):
        formats.read(saved(tmp_path / "log.jsonl", CLEAN))
