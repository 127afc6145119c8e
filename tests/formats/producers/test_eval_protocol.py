from tests.formats.logs import conversation, read, saved
from tests.formats.producers.trainers import KEY, assert_no_key, formats_in


def row(status, score=0.0, **result):
    given = {"row_id": "r", "completion_params": {"model": "m", "temperature": 0.0, "api_key": KEY}}
    result |= {"score": score, "metrics": {"state": {"score": score, "reason": ""}}}
    known = {"messages": conversation(), "input_metadata": given, "eval_metadata": {"passed": True}}
    return {**known, "rollout_status": status, "evaluation_result": result}


def test_the_score_is_the_reward_unless_the_rollout_or_its_scoring_failed(tmp_path):
    capped = [{"reason": "TERMINATION_REASON", "metadata": {"termination_reason": "max_steps"}}]
    rows = [
        row({"code": 100}, 1.0),
        row({"code": 100, "details": capped}),
        row({"status": "finished", "termination_reason": "length"}),
        row({"code": 13, "message": KEY}),
        row({"status": "error"}),
        row({"code": 100}, is_score_valid=False),
    ]
    rollouts = read(path := saved(tmp_path / "results.jsonl", rows))
    assert [each.success for each in rollouts] == [True, False, False, None, None, None]
    assert [each.stop for each in rollouts] == [None, "turn_cap", "length", "error", "error", None]
    assert (rollouts[0].task_id, rollouts[0].policy, rollouts[0].components) == ("r", "m", {"state": 1})
    assert formats_in(path) == {"Eval Protocol"}
    assert_no_key(path)


def test_a_recording_joins_interleaved_steps_and_parts_appended_runs(tmp_path):
    def step(env, number):
        chat = conversation(f"A{env}")[: 3 + 2 * number]
        chat[-1]["control_plane_step" if env else "metadata"] = {"reward": float(number)}
        return {"env_index": env, "step": number, "messages": chat}

    path = saved(tmp_path / "recording.jsonl", [step(0, 0), step(1, 0), step(0, 1), step(1, 1), step(0, 0)])
    rollouts = read(path, success_key="control_plane_reward")
    assert sorted((len(each.calls), each.success) for each in rollouts) == [(1, False), (2, True), (2, True)]
    assert {each.step for each in rollouts} == {None} and len({each.task_id for each in rollouts}) == 2


def test_a_chat_row_with_an_evaluation_of_its_own_is_not_claimed(tmp_path):
    logged = {"messages": conversation(), "evaluation_result": {"score": 1}, "input_metadata": {}}
    assert formats_in(saved(tmp_path / "log.jsonl", [logged])) == {"chat messages"}


def test_a_log_of_finished_conversations_has_its_own_verdict(tmp_path):
    about = {"total_reward": 0.4, "success": True, "control_plane_summary": {}}
    [made] = read(saved(tmp_path / "log.jsonl", [{"messages": conversation(), "metadata": about}]))
    assert (made.reward, made.success) == (0.4, True)
