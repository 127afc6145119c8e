import json

import pytest
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import test_models as scripted

from tests.formats.logs import call, read
from tests.formats.producers.outputs import KEY, leaks

COMMANDS = ["echo hello", "exit 3", "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && echo patch"]


def model(kind):
    actions = [{"command": each, "tool_call_id": f"c{at}"} for at, each in enumerate(COMMANDS)]
    if kind == "text":
        outputs = [
            scripted.make_output(f"```mswea_bash_command\n{each}\n```", [{"command": each}]) for each in COMMANDS
        ]
        return scripted.DeterministicModel(outputs=outputs, cost_per_call=0)
    if kind == "responses":
        outputs = [scripted.make_response_api_output("Next.", [each]) for each in actions]
        return scripted.DeterministicResponseAPIToolcallModel(outputs=outputs, cost_per_call=0)
    calls = [call(each["tool_call_id"], "bash", command=each["command"]) for each in actions]
    outputs = [
        scripted.make_toolcall_output("Next.", [made], [each]) for made, each in zip(calls, actions, strict=True)
    ]
    return scripted.DeterministicToolcallModel(outputs=outputs, cost_per_call=0)


@pytest.mark.parametrize("kind", ["text", "calls", "responses"])
def test_a_run_is_read_with_each_kind_of_model(tmp_path, kind):
    for name, steps in (("done", 0), ("limited", 2)):
        shell = LocalEnvironment(cwd=str(tmp_path), env={"API_KEY": KEY})
        templates = {"system_template": "Use bash.", "instance_template": "{{task}}"}
        agent = DefaultAgent(model(kind), shell, **templates, step_limit=steps, cost_limit=0)
        agent.run("Say hello.")
        agent.save(tmp_path / name / f"{name}.traj.json", {"instance_id": name})
    done, limited = read(tmp_path)
    assert [json.loads(each.arguments)["command"] for each in done.calls] == COMMANDS
    assert [each.ok for each in done.calls] == [True, False, True]
    assert "hello" in done.calls[0].result and done.calls[2].result == "patch\n"
    assert (done.task_id, done.stop, done.success) == ("done", "completed", None)
    assert (limited.stop, len(limited.calls)) == ("turn_cap", 2)
    assert not leaks(tmp_path)
