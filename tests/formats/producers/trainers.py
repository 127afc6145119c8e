"""What the tests of the trainers' formats share."""

import json

import callgym
from callgym.formats.reader import read_with
from tests.formats.logs import read

KEY = "sk-live-0123456789"
CALL = '<tool_call>\n{"name": "get_order", "arguments": {"id": "A1"}}\n</tool_call>'


def formats_in(path):
    summary = read_with(lambda rollouts, summary: list(rollouts) and summary, path, {"warn": len})
    return {each.format for each in summary.stretches}


def results(rollout):
    return [(call.tool, call.result) for call in rollout.calls]


def assert_no_key(path):
    rollouts = read(path, notes := [])
    audit = callgym.audit(path, warn=notes.append).to_dict()
    assert KEY in "".join(each.read_text() for each in ([path] if path.is_file() else path.rglob("*.json*")))
    assert KEY not in repr(rollouts) + json.dumps(notes) + str(audit)
