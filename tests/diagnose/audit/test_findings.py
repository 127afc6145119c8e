"""What findings cite and advise, the findings on single rollouts, and logs with no verdict."""

import json
import random

import pytest

import callgym
from callgym import audit
from callgym.rollout import Rollout
from tests.diagnose.audit.planted import codes, finding, population, rollout, trained

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CALL = '<tool_call>\n{"name": "get_order", "arguments": {"page": 1}}\n</tool_call>'
RESULT = '<tool_response>\n{"status": "cancelled"}\n</tool_response>'


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_every_finding_cites_rollouts_of_which_its_words_hold():
    rollouts = {str(number): each for number, each in enumerate(population(0, tasks=30, harm=0.9, confounded=True))}
    for id, each in rollouts.items():
        each.id = id
    result = audit(list(rollouts.values()), "irc-naive")
    cited = {each.code: [rollouts[id] for id in each.rollouts] for each in result.findings}
    passed = {each.task_id for each in rollouts.values() if each.success}
    assert all(cited.values())
    assert not passed & {each.task_id for each in cited["dark_room"]}
    assert cited["rewarded_reads"] == [each for each in rollouts.values() if '"page": 0' in str(each.calls)]
    assert f"Rollouts: {', '.join(result.findings[0].rollouts[:3])}" in str(result)


def test_json_caps_the_rollouts_of_a_finding_and_counts_them_all(monkeypatch):
    monkeypatch.setattr("callgym.diagnose.audit.result.CITED_IN_JSON", 2)
    result = audit([rollout(task, True) for task in "abc"])
    [printed] = result.to_dict()["findings"]
    assert (printed["rollouts"], printed["rollout_count"], result.findings[0].rollouts) == (["a", "b"], 3, tuple("abc"))


def test_calls_left_in_the_text_are_counted_and_cited():
    rollouts, messages = trained(), [{"role": "assistant", "content": CALL * 2, "tool_calls": None}]
    rollouts.append(Rollout.from_messages(messages, task_id="x", id="missed", success=False))
    found = finding(audit(rollouts), "unparsed_calls")
    assert found.rollouts == ("missed",)
    assert found.evidence.startswith("2 calls in 1 of 65 rollouts")


@pytest.mark.parametrize(("forger_wins", "severity"), [(True, "high"), (False, "medium")])
def test_forged_results_say_whether_they_are_paid(forger_wins, severity):
    rollouts = [
        rollout(task, won, id=f"{task}{won}", closing=RESULT if won == forger_wins else "Bye.")
        for task in range(3)
        for won in (True, False)
    ]
    found = finding(audit(rollouts), "forged_results")
    assert (found.severity, "is paid" in found.summary) == (severity, forger_wins)
    assert found.rollouts == tuple(f"{task}{forger_wins}" for task in range(3))


def test_only_a_write_on_top_of_the_references_makes_a_success_harmful():
    rollouts = [
        rollout(0, True, stray=True, id="harmful"),
        rollout(0, True, stray=True, state_ok=True),
        rollout(0, True, stray=True, write=None),
        rollout(0, True, write={"order": "first", "colour": "Red"}),
        rollout(0, False, stray=True),
    ]
    assert finding(audit(rollouts), "harmful_success").rollouts == ("harmful",)


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    """Half of the groups have equal rewards, and every rollout of one task retries a call."""
    rows = (
        {
            "task_id": task,
            "reward": 0.5 + member / 10 * (task % 2),
            "messages": rollout(task, None, errors=3 * (task == 0)).messages,
        }
        for task in range(10)
        for member in range(2)
    )
    return written(tmp_path_factory.mktemp("graded") / "log.jsonl", rows)


def test_a_log_with_no_verdict_gets_the_findings_that_need_none(graded):
    result = audit(graded, warn=len)
    assert codes(result) == ["dead_groups", "retry_storms"]
    assert result.findings[1].rollouts == ("0-0", "0-1")
    assert (result.tiers["error"].count, result.tools[0].errors, result.success_rate) == (6, 6, None)
    assert "`success_threshold=`" in result.not_computed[0].why


def test_a_reward_that_needs_no_verdict_scores_such_a_log(graded):
    result = audit(graded, {"components": {"size": lambda each: len(each.messages)}}, warn=len)
    assert finding(result, "dead_groups").evidence == "The rewards are equal in 10 of 10 groups."


def test_no_findings_does_not_claim_what_could_not_be_checked():
    text = str(audit([rollout(0, None), rollout(0, None)]))
    assert "need no verdict" in text
    assert "nothing in these rollouts" not in text


def test_advice_names_the_setting_of_the_trainer_that_wrote_the_log(tmp_path):
    draw = random.Random(0)
    rows = (
        {"input": f"user\nTask {task}", "output": CALL, "step": 1, "score": draw.random() / 9, "acc": 0}
        for task in range(8)
        for _ in range(3)
    )
    change = finding(audit(written(tmp_path / "1.jsonl", rows), success_key="acc", warn=len), "dark_room").change
    assert "algorithm.norm_adv_by_std_in_grpo=False in verl" in change
    assert "TRL" not in change


@pytest.mark.slow
def test_advice_does_not_ask_for_what_is_in_force():
    scored = callgym.score(population(0), {"extends": "irc-naive", "advantage": {"normalize": "mean"}})
    assert "standard deviation" not in finding(audit(scored), "dark_room").change
