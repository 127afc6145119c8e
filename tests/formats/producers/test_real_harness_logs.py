"""The real file of each agent harness gives the counts that a search of its text gives."""

import json
import re
import zipfile

import pytest

from callgym.formats.reader import read_with
from tests.formats.logs import read
from tests.formats.producers.outputs import counts


@pytest.mark.parametrize(
    ("name", "format", "expected", "call"),
    [
        ("inspect/browser.json", "Inspect", (1, 1, 4, 1), r'"arguments":'),
        ("harbor-atif/openhands.trajectory.json", "ATIF", (1, 1, 2, 0), r'"function_name":'),
        ("openhands/basic_gui_mode.json", "OpenHands", (1, 1, 4, 0), r'"action":\s*"(?:run|edit)"'),
        ("mini-swe-agent/github_issue.traj.json", "mini-swe-agent", (1, 1, 10, 0), r'"role":\s*"assistant"'),
        ("sharegpt/glaive_en.json", "ShareGPT", (20, 19, 12, 0), r'"from":\s*"function_call"'),
        ("agentdojo/claude-3-7.json", "AgentDojo", (1, 1, 2, 1), r'"tool_call":'),
    ],
)
def test_a_real_log_gives_its_counts(data, name, format, expected, call):
    path = data / "logs" / name
    rollouts, summary = read_with(lambda found, summary: (list(found), summary), path, {"warn": [].append})
    assert counts(rollouts) == expected
    assert len(re.findall(call, path.read_text())) == expected[2]
    assert ([each.format for each in summary.stretches], summary.skipped) == ([format], 0)


def test_a_real_archive_gives_what_its_summaries_say(data):
    path = data / "logs" / "inspect" / "log_streaming.eval"
    with zipfile.ZipFile(path) as archive:
        summaries = sorted(json.loads(archive.read("summaries.json")), key=lambda each: (each["id"], each["epoch"]))
    rollouts = read(path)
    assert counts(rollouts) == (4, 2, 0, 3)
    grades = [score["value"] for each in summaries for score in each["scores"].values()]
    assert [each.success for each in rollouts] == [grade == "C" for grade in grades]
    assert counts(read(path.parent)) == (5, 3, 4, 4)


def test_real_prompts_that_repeat_are_one_task(data):
    rows = json.loads((data / "logs" / "sharegpt" / "glaive_en.json").read_text())
    assert len({each["conversations"][0]["value"] for each in rows}) == 19


def test_failed_commands_in_a_real_trajectory_are_those_with_a_return_code(data):
    path = data / "logs" / "mini-swe-agent" / "github_issue.traj.json"
    codes = re.findall(r"<returncode>(\d+)", path.read_text())
    assert [call.ok for call in read(path)[0].calls] == [*(code == "0" for code in codes), True]
