import json

from tests.formats.logs import call, read, saved
from tests.formats.producers.outputs import KEY, counts, leaks


def said(*texts):
    start = [{"role": "system", "content": "You are a helpful assistant that can interact with a computer."}]
    return start + [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


def block(command):
    return f"THOUGHT: next.\n```bash\n{command}\n```"


def trajectory(path, messages, status="Submitted", agent=None, **fields):
    config = {"agent": agent or {}, "model": {"model_name": "m", "model_kwargs": {"api_key": KEY, "temperature": 0}}}
    info = {"exit_status": status, "submission": KEY, "model_stats": {"instance_cost": 0.0}, "config": config}
    return saved(path, json.dumps({"info": info, "messages": messages, **fields}, indent=1))


def test_version_1_runs_a_turn_with_exactly_one_block(tmp_path):
    messages = said(
        "Fix it.",
        *(block("ls"), "<returncode>0</returncode>\n<output>\n<returncode>1</returncode></output>"),
        *(block("a") + block("b"), "Please always provide EXACTLY ONE action"),
        *(block("false"), "Observation: {'output': '', 'returncode': 1}"),
        *(block("sleep 99"), "The last command <command>sleep 99</command> timed out"),
    )
    [rollout] = read(trajectory(tmp_path / "a.traj.json", messages))
    found = [(each.turn, json.loads(each.arguments)["command"], each.ok) for each in rollout.calls]
    assert found == [(0, "ls", True), (2, "false", False), (3, "sleep 99", False)]
    assert (rollout.stop, rollout.success, rollout.settings) == ("completed", None, {"temperature": 0})


def test_the_settings_choose_the_marks_around_a_command(tmp_path):
    messages = said("Fix it.", block("shown") + "<bash_code>ls</bash_code>", "<returncode>0</returncode>")
    [rollout] = read(trajectory(tmp_path / "a.json", messages, agent={"action_regex": "<bash_code>(.*?)</bash_code>"}))
    assert [each.arguments for each in rollout.calls] == ['{"command":"ls"}']


def test_version_2_gets_back_the_replies_that_it_refused(tmp_path):
    reply = {"choices": [{"message": {"tool_calls": [call("a", "python")]}}], "usage": {"completion_tokens": 4}}
    messages = [
        *said("Fix it."),
        {"role": "user", "content": "Unknown tool.", "extra": {"interrupt_type": "FormatError", "response": reply}},
        {"role": "user", "content": "No action.", "extra": {"interrupt_type": "FormatError", "model_response": "Hi."}},
        {"role": "assistant", "content": None, "tool_calls": [call("b", "bash", command="ls")], "extra": {}},
        {"role": "exit", "content": KEY, "extra": {"exit_status": "AuthenticationError"}},
    ]
    path = trajectory(tmp_path / "a.json", messages, "AuthenticationError", trajectory_format="mini-swe-agent-1.1")
    [rollout] = read(path)
    assert [(each.turn, each.tool, each.ok) for each in rollout.calls] == [(0, "python", False), (2, "bash", None)]
    assert (rollout.turns[0].tokens, rollout.stop) == (4, "error") and not leaks(path)


def test_a_batch_is_read_without_its_predictions(tmp_path):
    for name, status in (("a", "LimitsExceeded"), ("b", "ContextWindowExceededError")):
        trajectory(tmp_path / name / f"{name}.traj.json", said("Fix it.", block("ls")), status, instance_id=name)
    saved(tmp_path / "preds.json", '{"a": {"model_patch": ""}}')
    rollouts = read(tmp_path, notes := [])
    assert [(each.task_id, each.stop) for each in rollouts] == [("a", "turn_cap"), ("b", "length")]
    assert "Skipped" not in str(notes)


def test_only_its_own_bare_lists_are_claimed(tmp_path):
    assert counts(read(saved(tmp_path / "a.jsonl", [said("Fix it.", block("ls"))] * 2))) == (2, 1, 2, 0)
    [ours, *_] = read(saved(tmp_path / "b.jsonl", [{"messages": said("Fix it.", block("ls")), "info": {}}]))
    assert not ours.calls
