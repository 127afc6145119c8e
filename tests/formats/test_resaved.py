"""Logs that another program has saved again."""

import json

import pytest

from callgym import CallgymError
from tests.formats.logs import read, row, saved

ROWS = [row("a"), row("b", 0.0), row("c")]


def test_json_lines_that_jq_has_indented(tmp_path):
    text = "".join(json.dumps(each, indent=2) + "\n" for each in ROWS)
    assert read(saved(tmp_path / "jq.jsonl", text)) == read(saved(tmp_path / "log.jsonl", ROWS))
    line = text.splitlines().index('  "task_id": "b",') + 1
    with pytest.raises(CallgymError, match=f"line {line}: this is not valid JSON"):
        read(saved(tmp_path / "broken.jsonl", text.replace('"task_id": "b"', '"task_id": !')))


def test_a_data_frame_saves_an_id_as_a_float(tmp_path):
    [made] = read(saved(tmp_path / "log.jsonl", [row(7.0, id=3.0)]))
    assert (made.task_id, made.id) == ("7", "3")


@pytest.mark.parametrize("name", ["openhands/basic_gui_mode.json", "opentelemetry/tempo_otlp.json"])
def test_a_data_set_gives_each_object_the_fields_of_the_others(tmp_path, data, name):
    pyarrow, path = pytest.importorskip("pyarrow"), data / "logs" / name
    value = json.loads(path.read_text())
    padded = pyarrow.array(value if isinstance(value, list) else [value]).to_pylist()
    [made], [clean] = read(saved(tmp_path / "log.json", json.dumps(padded))), read(path)
    assert made.calls == clean.calls != []


def test_a_schema_that_was_padded_or_saved_as_text(tmp_path):
    clean = {"type": "object", "properties": {"id": {"type": "string"}}}
    padded = {"type": "object", "required": None, "properties": {"id": {"type": "string", "enum": None}, "to": None}}
    tools = [{"name": "get_order", "parameters": each} for each in (padded, json.dumps(clean), True)]
    [made] = read(saved(tmp_path / "log.jsonl", [row(tools=tools)]))
    assert [tool["function"]["parameters"] for tool in made.tools] == [clean, clean, {}]
