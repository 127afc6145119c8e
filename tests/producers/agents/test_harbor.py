from harbor.models import trajectories as atif
from harbor.models.trial.config import AgentConfig, TaskConfig, TrialConfig
from harbor.models.trial.paths import TrialPaths
from harbor.models.trial.result import AgentInfo, ExceptionInfo, TrialResult
from harbor.models.verifier.result import VerifierResult

from tests.formats.logs import read
from tests.formats.producers.outputs import KEY, counts, leaks


def trajectory():
    call = atif.ToolCall(tool_call_id="a", function_name="bash", arguments={"command": "ls"})
    seen = atif.Observation(results=[atif.ObservationResult(source_call_id="a", content="a.txt")])
    used = atif.Metrics(completion_tokens=9)
    steps = [
        atif.Step(step_id=1, source="user", message=[atif.ContentPart(type="text", text="List the files.")]),
        atif.Step(step_id=2, source="agent", message="", tool_calls=[call], observation=seen, metrics=used),
    ]
    agent = atif.Agent(name="terminus-2", version="2", model_name="m", extra={"llm_kwargs": {"api_key": KEY}})
    return atif.Trajectory(session_id="s", agent=agent, steps=steps)


def write(job, name, reward, exception=None):
    paths = TrialPaths(trial_dir=job / name)
    paths.mkdir()
    config = TrialConfig(task=TaskConfig(path=job / "task"), trial_name=name, agent=AgentConfig(kwargs={"key": KEY}))
    result = TrialResult(
        task_name="list-files",
        trial_name=name,
        trial_uri=paths.trial_dir.as_uri(),
        task_id=config.task.get_task_id(),
        task_checksum="0",
        config=config,
        agent_info=AgentInfo(name="terminus-2", version="2"),
        verifier_result=VerifierResult(rewards={"reward": reward}),
        exception_info=exception and ExceptionInfo.from_exception(type(exception, (Exception,), {})(KEY)),
    )
    paths.config_path.write_text(config.model_dump_json(indent=4))
    paths.result_path.write_text(result.model_dump_json(indent=4))
    (paths.agent_dir / "trajectory.json").write_text(trajectory().model_dump_json(indent=2, exclude_none=True))
    return result


def test_a_job_is_scored_where_harbor_counts_the_reward(tmp_path):
    results = [
        write(tmp_path, "a", 1),
        write(tmp_path, "b", 0),
        write(tmp_path, "c", 0, "AgentTimeoutError"),
        write(tmp_path, "d", 0, "ApiRateLimitError"),
    ]
    rollouts = read(tmp_path)
    assert counts(rollouts) == (4, 1, 4, 1)
    assert [each.success is not None for each in rollouts] == [each.reward_valid for each in results]
    assert [each.stop for each in rollouts] == [None, None, "turn_cap", "error"]
    assert (rollouts[0].calls[0].result, rollouts[0].turns[0].tokens, rollouts[0].policy) == ("a.txt", 9, "m")
    assert not leaks(tmp_path)
