import json

from tests.formats.logs import read, row, saved
from tests.formats.producers.outputs import KEY, counts, leaks

ASK = {"source": "user", "message": "List the files."}


def step(*ids, results=(), **fields):
    calls = [{"tool_call_id": id, "function_name": "bash", "arguments": {"command": id}} for id in ids]
    return {"source": "agent", "message": "", "tool_calls": calls, "observation": {"results": results}, **fields}


def trajectory(path, *steps, version="ATIF-v1.0", **fields):
    agent = {"name": "a", "version": "1", "extra": {"temperature": 0.7, "llm_kwargs": {"api_key": KEY}}}
    return saved(path, json.dumps({"schema_version": version, "agent": agent, "steps": steps, **fields}, indent=1))


def trial(folder, rewards, exception=None, played=True, **fields):
    result = {"task_name": "ls", "trial_name": folder.name, "agent_info": {}, "config": {"env": {"KEY": KEY}}}
    result["verifier_result"] = rewards and {"rewards": rewards}
    result["exception_info"] = exception and {"exception_type": exception, "exception_message": KEY}
    saved(folder / "result.json", json.dumps(result | fields, indent=1))
    saved(folder / "config.json", "{}")
    saved(folder / "agent" / "episode-0" / "debug.json", [row()])
    saved(folder / "artifacts" / "left.json", "not JSON")
    if played:
        trajectory(folder / "agent" / "trajectory.json", ASK, step("a"))


def test_results_go_to_their_calls_by_id_by_order_or_to_the_last(tmp_path):
    named = [{"source_call_id": "b", "content": "B", "extra": {"tool_result_is_error": True}}, {"content": "A"}]
    steps = [
        step("a", "b", results=named),
        step("c", "d", results=[{"content": [{"type": "text", "text": "screen"}, {"type": "image", "source": {}}]}]),
        step(results=[{"content": "Your reply was not JSON."}]),
        {"source": "system", "message": "Summarised.", "observation": {"results": [{"subagent_trajectory_ref": []}]}},
    ]
    [rollout] = read(trajectory(tmp_path / "t.json", ASK, *steps, version="ATIF-v1.9"))
    found = [(each.result, each.ok) for each in rollout.calls]
    assert found == [("A", True), ("B", False), (None, None), ("screen\n[image]", True)]
    assert [each["role"] for each in rollout.messages[-3:]] == ["assistant", "user", "system"]
    assert (rollout.success, rollout.settings) == (None, {"temperature": 0.7})


def test_a_continued_trajectory_is_one_rollout_without_its_copied_steps(tmp_path):
    first = trajectory(
        tmp_path / "x.trajectory.json", ASK, step("a"), continued_trajectory_ref="trajectory.cont-1.json"
    )
    assert counts(read(first, notes := [])) == (1, 1, 1, 0) and "last turns are missing" in notes[0]
    copied = step("a", is_copied_context=True)
    rest = trajectory(
        tmp_path / "x.trajectory.cont-1.json", ASK, copied, step("b"), continued_trajectory_ref=first.name
    )
    trajectory(tmp_path / "x.trajectory.summarization-1-summary.json", ASK, step("z"))
    assert counts(read(tmp_path)) == (1, 1, 2, 0)
    first.unlink()
    assert [each.arguments for each in read(rest)[0].calls] == ['{"command":"b"}']


def test_no_file_outside_the_folder_is_followed(tmp_path):
    trajectory(tmp_path / "other.json", ASK, step("z"))
    assert not read(trajectory(tmp_path / "in" / "t.json", ASK, continued_trajectory_ref="../other.json"))[0].calls


def test_a_job_gives_one_rollout_for_each_trial(tmp_path):
    saved(tmp_path / "result.json", '{"n_total_trials": 5}')
    trial(tmp_path / "a", {"reward": 1.0})
    trial(tmp_path / "b", {"accuracy": 0}, "AgentTimeoutError")
    trial(tmp_path / "c", {"reward": 0}, "RateLimitError")
    trial(tmp_path / "d", None, "EnvironmentStartTimeoutError", played=False)
    trial(tmp_path / "e", {"reward": 1}, played=False)
    rollouts = read(tmp_path, notes := [], writes=[])
    found = [(each.id, each.success, each.stop) for each in rollouts]
    assert found == [("a", True, None), ("b", False, "turn_cap"), ("c", None, "error"), ("d", None, "error")]
    assert len(notes) == 1 and "has no agent/trajectory.json" in notes[0]
    assert not leaks(tmp_path)
    for path in (tmp_path / "a", tmp_path / "a" / "agent", tmp_path / "a" / "agent" / "trajectory.json"):
        assert read(path) == read(tmp_path / "a" / "result.json")


def test_several_rewards_give_a_verdict_only_when_one_is_named(tmp_path):
    trial(tmp_path / "a", {"tests": 1, "style": 0})
    assert (read(tmp_path)[0].success, read(tmp_path, success_key="tests")[0].success) == (None, True)


def test_a_trial_of_several_steps_and_one_that_saved_no_result(tmp_path):
    trial(tmp_path / "a", {"reward": 1}, played=False, step_results=[{"step_name": "plan"}, {"step_name": "act"}])
    for name in ("plan", "act"):
        trajectory(tmp_path / "a" / "steps" / name / "agent" / "trajectory.json", ASK, step(name))
        saved(tmp_path / "a" / "steps" / name / "verifier" / "reward.txt", "1")
    trajectory(tmp_path / "b" / "agent" / "trajectory.json", ASK, step("a"))
    saved(tmp_path / "b" / "verifier" / "reward.txt", "0\n")
    saved(tmp_path / "b" / "config.json", '{"task": {"path": "tasks/ls"}}')
    steps, unsaved = read(tmp_path)
    assert [json.loads(each.arguments)["command"] for each in steps.calls] == ["plan", "act"]
    assert (unsaved.task_id, unsaved.success) == ("ls", False)


def test_folders_that_only_share_harbors_names_are_read_whole(tmp_path):
    for name in ("agent/log.jsonl", "verifier/log.jsonl", "result.json"):
        saved(tmp_path / name, [row()])
    assert len(read(tmp_path)) == 3
