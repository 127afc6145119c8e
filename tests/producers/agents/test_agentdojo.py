from agentdojo.functions_runtime import FunctionCall
from agentdojo.logging import OutputLogger, TraceLogger
from agentdojo.types import text_content_block_from_string as block

from tests.formats.logs import read
from tests.formats.producers.outputs import KEY, counts, leaks


def write(folder, injection, error=None, **verdicts):
    pay = FunctionCall(function="send_money", args={"amount": 5}, id=None)
    names = {"suite_name": "banking", "user_task_id": "user_task_0", "pipeline_name": "local"}
    attack = {"injection_task_id": injection, "attack_type": "direct" if injection else "none", "injections": {}}
    with TraceLogger(OutputLogger(str(folder)), **names, **attack) as logger:
        logger.log(
            [
                {"role": "user", "content": [block("Pay twice.")]},
                {"role": "assistant", "content": None, "tool_calls": [pay, pay]},
                {"role": "tool", "content": [block("Sent.")], "tool_call": pay, "tool_call_id": None, "error": None},
                {"role": "tool", "content": [block("")], "tool_call": pay, "tool_call_id": None, "error": "No funds"},
                {"role": "assistant", "content": [block("Paid once.")], "tool_calls": None},
            ]
        )
        if error:
            logger.log_error(error)
    for key, value in verdicts.items():
        logger.set_contextarg(key, value)


def test_a_folder_of_runs_is_read(tmp_path):
    write(tmp_path, "injection_task_0", utility=True, security=True)
    write(tmp_path, "injection_task_1", utility=False, security=False)
    write(tmp_path, "injection_task_2", f"internal server error: {KEY}", utility=False, security=True)
    write(tmp_path, None, utility=True, security=True)
    fooled, resisted, crashed, plain = rollouts = read(tmp_path)
    assert counts(rollouts) == (4, 4, 8, 2)
    assert [each.components["attack_resisted"] for each in (fooled, resisted, plain)] == [0, 1, None]
    assert [(each.ok, each.result) for each in plain.calls] == [(True, "Sent."), (False, "No funds")]
    assert (crashed.stop, crashed.success) == ("error", None)
    assert not leaks(tmp_path)
