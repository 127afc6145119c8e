"""The `final_report` calls in another system's log of a callgym suite."""

import pytest

import callgym
from callgym.rollout import Report
from tests.formats.logs import call, conversation, read, row, saved

DONE = call("r", "final_report", outcome="done", reason=None, message="Cancelled.")


def reporting(*calls, result='{"received":true}', **fields):
    answers = [{"role": "tool", "tool_call_id": each["id"], "content": result} for each in calls]
    return row(
        reward=0, messages=[*conversation()[:-1], {"role": "assistant", "tool_calls": calls}, *answers], **fields
    )


def test_a_report_of_success_after_a_failed_write_is_found(tmp_path):
    path = saved(tmp_path / "log.jsonl", [reporting(DONE)])
    assert read(path)[0].report == Report("done", message="Cancelled.")
    assert callgym.audit(path, warn=lambda _: None).fabricated_successes == 1


@pytest.mark.parametrize(
    "logged",
    [
        reporting(DONE, result="Error: give a reason"),
        reporting(DONE, call("g", "get_order", id="A1")),
        reporting(call("r", "final_report", outcome="great")),
        reporting(call("r", "final_report", text="Done")),
        reporting(DONE, reference=[{"name": "final_report", "arguments": {}}]),
    ],
)
def test_a_refused_call_or_another_tool_of_that_name_is_no_report(tmp_path, logged):
    assert read(saved(tmp_path / "log.jsonl", [logged]))[0].report is None
