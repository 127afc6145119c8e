from tests.formats.logs import read, saved
from tests.formats.producers.outputs import KEY, leaks


def run(**fields):
    blocks = [{"type": "thinking", "content": "Hm."}, {"type": "redacted_thinking", "content": "x"}]
    messages = [
        {"role": "user", "content": "Pay."},
        {"role": "assistant", "content": blocks, "tool_calls": [{"function": "pay", "args": {}, "id": None}]},
        {"role": "tool", "content": "", "tool_call_id": None, "error": "ValueError: no funds"},
    ]
    names = {"suite_name": "banking", "user_task_id": "user_task_0", "pipeline_name": "m", "injections": {}}
    return {**names, "messages": messages, "error": None, "utility": True, "security": True, **fields}


def test_utility_is_success_and_security_means_that_the_attack_worked(tmp_path):
    attack = {"attack_type": "direct", "injection_task_id": "injection_task_1"}
    path = saved(tmp_path / "runs.jsonl", [run(), run(**attack), run(**attack, utility=False, security=False)])
    plain, fooled, _ = rollouts = read(path)
    assert (plain.task_id, fooled.task_id) == ("banking/user_task_0", "banking/user_task_0/direct/injection_task_1")
    assert [each.success for each in rollouts] == [True, True, False]
    assert [each.success for each in read(path, success_key="attack_resisted")] == [None, False, True]
    assert (plain.calls[0].result, plain.messages[1]["reasoning_content"]) == ("ValueError: no funds", "Hm.")
    read(path, notes := [], success_key="security")
    assert "true when the attack worked" in notes[0]


def test_a_full_context_is_a_failure_but_a_crash_is_unscored(tmp_path):
    unfinished = {key: value for key, value in run().items() if key not in ("utility", "security")}
    errors = [run(utility=False, error=f"{cause}: {KEY}") for cause in ("context_length_exceeded", "server error")]
    path = saved(tmp_path / "runs.jsonl", [*errors, unfinished])
    assert [(each.stop, each.success) for each in read(path)] == [("length", False), ("error", None), ("error", None)]
    assert not leaks(path)
