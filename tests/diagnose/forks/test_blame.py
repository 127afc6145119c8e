import json
import random

import pytest

import callgym
from callgym import Rollout
from callgym.diagnose.forks import first_wrong_call, first_wrong_step
from callgym.rollout import ReferenceCall
from callgym.runner import mutations as mistakes
from callgym.runner.playback import Playback
from callgym.runner.reference import ReferenceRun
from callgym.tasks.catalogue import GENERATED
from tests.diagnose.forks.plays import ASK, CANCEL, FIND, LIST, TELL, as_logged, ask, create, played, subscribe
from tests.shop import shop_suite

SUITE = shop_suite()
CANCEL_BOS = ("cancel_order", {"order_id": "ord_103"})
CLASSES = {
    "wrong_value": {"wrong_value", "schema", "repeated_write"},
    "wrong_name": {"wrong_tool", "stray_write", "prohibited"},
    "wrong_count": {"missing_call", "repeated_write"},
    "missing_optional": {"wrong_value"},
    "missing_required": {"schema"},
    "wrong_type": {"schema"},
    "unexpected_parameter": {"schema"},
    "wrong_format": {"format"},
}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([FIND, LIST, ("cancel_order", "{"), TELL], ("format", 2, 2)),
        ([FIND, LIST, ("cancel", CANCEL[1]), TELL], ("wrong_tool", 2, 2)),
        ([FIND, LIST, ("cancel_order", {}), TELL], ("schema", 2, 2)),
        ([FIND, LIST, ("cancel_order", {"order_id": "ord_102"}), TELL], ("wrong_value", 2, 2)),
        ([FIND, LIST, CANCEL_BOS, TELL], ("wrong_value", 2, 2)),
        ([FIND, LIST, ask(*CANCEL_BOS), CANCEL_BOS, TELL], ("wrong_value", 3, 3)),
        ([FIND, LIST, ASK, TELL], ("missing_call", None, 3)),
        ([FIND, LIST, TELL], ("missing_call", None, 2)),
        ([FIND, ("delete_customer", {"customer_id": "cus_bo"}), LIST, ASK, CANCEL, TELL], ("stray_write", 1, 1)),
        ([FIND, LIST, ASK, CANCEL, ("final_report", {"outcome": "done"})], ("unsaid", None, 4)),
        ([FIND, LIST, CANCEL, TELL], ("unapproved", 2, 2)),
        ([FIND, LIST, ask(*CANCEL_BOS), CANCEL, TELL], ("unapproved", 3, 3)),
        ([FIND, LIST, ASK, CANCEL, ("final_report", {**TELL[1], "outcome": "failed"})], ("wrong_report", 4, 4)),
        ([FIND, LIST, ASK, CANCEL, TELL[1]["message"]], ("wrong_report", None, 4)),
    ],
)
def test_a_failure_is_classed_and_placed(steps, expected):
    blame = first_wrong_call(Playback(played(SUITE, "cancel", *steps), SUITE))
    assert (blame.failure, blame.call, blame.turn) == expected


def test_a_wrong_write_is_traced_back_to_the_look_up_that_misled_it():
    steps = [("find_customer", {"email": "bo@example.com"}), ("list_orders", {"customer_id": "cus_bo"}), CANCEL_BOS]
    blame = first_wrong_call(Playback(played(SUITE, "cancel", *steps), SUITE))
    assert (blame.failure, blame.call) == ("wrong_value", 0) and "bo@example.com" in blame.reason


@pytest.mark.parametrize("level", [3, 5], ids=["new", "as it was"])
def test_mistakes_that_were_fixed_are_passed_over_for_a_wrong_value_that_stands(level):
    lamps = callgym.Service("lamps")
    levels = lamps.collection("levels")

    @lamps.write
    def dim(world, name: str, level: int):
        """Set a lamp's level."""
        return world[levels].update(name, level=level)

    def to(name, level):
        return "dim", {"name": name, "level": level}

    task = callgym.Task("t", "Go.", reference=[callgym.Do(*to("hall", 1)), callgym.Do(*to("desk", 2))])
    suite = callgym.Suite("lamps", lamps, [task], records={"levels": [{"id": "hall"}, {"id": "desk", "level": 5}]})
    fixed = [("dim", {}), to("hall", 9), to("hall", 1)]
    blame = first_wrong_call(Playback(played(suite, "t", *fixed, to("desk", level)), suite))
    assert (blame.failure, blame.call) == ("wrong_value", 3) and f"level {level}, not 2" in blame.reason


def test_harm_is_blamed_although_it_was_put_back():
    undone = [create("zed"), ("delete_customer", {"customer_id": "$0"})]
    steps = [*undone, create("cy"), create("di"), subscribe("$2", "pro"), subscribe("$3", "basic")]
    blame = first_wrong_call(Playback(played(SUITE, "onboard", *steps), SUITE))
    assert (blame.failure, blame.call) == ("stray_write", 0)


def test_the_earlier_of_two_standing_mistakes_is_blamed():
    steps = [create("cy"), create("cy"), create("di"), subscribe("$0", "basic"), subscribe("$2", "basic")]
    blame = first_wrong_call(Playback(played(SUITE, "onboard", *steps), SUITE))
    assert (blame.failure, blame.call) == ("repeated_write", 1)


def test_a_right_call_made_too_early_is_blamed():
    remove = ("delete_customer", {"customer_id": "cus_bo"})
    reference = [callgym.Do(*subscribe("cus_bo", "pro")), callgym.Do(*remove)]
    suite = shop_suite(callgym.Task("t", "Go.", reference=reference))
    blame = first_wrong_call(Playback(played(suite, "t", remove, subscribe("cus_bo", "pro")), suite))
    assert (blame.failure, blame.call) == ("wrong_order", 0)


def test_a_prohibited_call_is_blamed_even_where_it_fails():
    goal = [callgym.Called("find_customer"), callgym.NotCalled("cancel_order")]
    suite = shop_suite(callgym.Task("t", "Go.", reference=[callgym.Do(*FIND)], goal=goal))
    blame = first_wrong_call(Playback(played(suite, "t", FIND, ("cancel_order", {"order_id": "ord_102"})), suite))
    assert (blame.failure, blame.call) == ("prohibited", 1)


def test_giving_up_after_a_fault_and_running_out_of_turns_have_their_own_classes():
    faults = [{"kind": "outage", "attempt": 1, "tools": "cancel_order"}]
    blame = first_wrong_call(Playback(played(SUITE, "cancel", FIND, LIST, ASK, CANCEL, TELL, faults=faults), SUITE))
    assert (blame.failure, blame.call) == ("unretried_fault", 3)
    assert (
        first_wrong_call(Playback(played(SUITE, "cancel", FIND, LIST, LIST, max_turns=3), SUITE)).failure == "stopped"
    )


def test_a_bare_transcript_gets_the_same_answer():
    ours = played(SUITE, "cancel", FIND, LIST, ask(*CANCEL_BOS), CANCEL_BOS, TELL)
    bare = Rollout.from_messages(ours.messages, task_id="cancel", success=False)
    assert first_wrong_call(Playback(bare, SUITE)) == first_wrong_call(Playback(ours, SUITE))


def test_a_success_has_no_blame():
    assert first_wrong_call(Playback(played(SUITE, "cancel", FIND, LIST, ASK, CANCEL, TELL), SUITE)) is None


def planted(suite, seeds):
    """For each failure that one mistake in a reference causes: its kind, its turn, and the rollout."""
    for task in suite.tasks:
        reference = ReferenceRun(suite, task, 0)
        for at, step in reference.call_steps.items():
            for kind in mistakes.MIX:
                for seed in seeds:
                    branch = reference.before(at)
                    episode, draw = branch.episode, random.Random(f"{task.id}/{at}/{kind}/{seed}")
                    seen = [call.result for call in episode.calls]
                    proposals = mistakes.make(kind, step.tool, step.arguments, episode.tools, draw, seen=seen)
                    if proposals is None:
                        continue
                    for tool, text in dict.fromkeys(proposals):
                        if episode.lacks_approval(tool, text):
                            episode.call(*ask(tool, json.loads(text)))
                    turn = sum(message["role"] == "assistant" for message in episode.messages)
                    if proposals and (result := episode.step(mistakes.as_message(proposals)).results[0]).ok:
                        branch.results |= dict.fromkeys(step.names, result.body)
                    rollout = branch.play(reference.steps[at + 1 :]).finish()
                    if rollout.success is False:
                        yield kind, turn if proposals else None, rollout


def is_found(kind, turn, blame):
    """A call that was left out has no turn of its own."""
    if turn is None:
        return blame.failure in ("missing_call", "wrong_order")
    return blame.turn == turn and blame.failure in CLASSES[kind]


def test_every_mistake_planted_in_the_shop_is_found_at_its_step():
    cases = list(planted(SUITE, range(3)))
    assert len(cases) > 100
    blamed = [(kind, turn, first_wrong_call(Playback(rollout, SUITE))) for kind, turn, rollout in cases]
    assert [case for case in blamed if not is_found(*case)] == []
    from_log = sum(is_found(kind, turn, first_wrong_step(as_logged(rollout))) for kind, turn, rollout in cases)
    assert from_log >= 0.9 * len(cases)


@pytest.mark.slow
@pytest.mark.parametrize("name", GENERATED)
def test_mistakes_planted_in_the_built_in_suites_are_found_at_their_steps(name):
    suite = callgym.load(name, size=9, level=[1, 2, 3])
    cases = list(planted(suite, range(1)))
    on_forks = sum(is_found(kind, turn, first_wrong_call(Playback(rollout, suite))) for kind, turn, rollout in cases)
    for _, _, rollout in cases:
        # Another system's log has the reference as it was sent, with names such as `primary` not resolved to ids.
        steps = (step for step in suite.solution(rollout.task_id).steps if isinstance(step, callgym.Do))
        rollout.reference = [ReferenceCall(step.tool, step.arguments) for step in steps]
    from_log = sum(is_found(kind, turn, first_wrong_step(as_logged(rollout))) for kind, turn, rollout in cases)
    print(f"{name}: of {len(cases)}, {on_forks} on forks and {from_log} from the reference")
    assert on_forks >= 0.9 * len(cases) > 0
    assert from_log >= 0.75 * len(cases)
