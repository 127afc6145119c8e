"""Each fault that `check` reports in a task is planted here, beside its nearest harmless look-alike."""

import dataclasses

import pytest

import callgym
from callgym import Added, Allowed, Called, Changed, Contains, Do, Judged, LikeReference, Refused, Said, Say, Task
from callgym.diagnose.check import check
from tests.shop import CANCEL, ONBOARD, shop_suite

FIND_ADA = Do("find_customer", {"email": "ada@example.com"})
SUBSCRIBE = [FIND_ADA, Do("subscribe", {"customer_id": "${0.id}", "plan": "pro"}), Say("Done.")]


def codes(suite):
    return {finding.code for finding in check(suite).findings}


def task(reference, goal=None, **options):
    return Task("t", "Help ada@example.com.", reference=reference, goal=goal or LikeReference(), **options)


def notebook(*, bookkeeping=(), compare=None):
    service = callgym.Service("notebook")
    notes = service.collection("notes", bookkeeping=bookkeeping)
    rates = service.collection("rates")

    @service.write(compare=compare or {})
    def add_note(world, text: str, tags: list[str] | None = None):
        """Add a note."""
        record = {"text": text, "tags": tags, "at": world.now, "rate": world[rates]["usd"]["value"]}
        return world[notes].add({"id": world[notes].new_id(), **record})

    @service.write
    def set_rate(world, value: int):
        """Set the rate that new notes record."""
        return world[rates].update("usd", value=value)

    return lambda *tasks: callgym.Suite("notebook", service, tasks, records={"rates": [{"id": "usd", "value": 1}]})


def test_sound_tasks_have_no_findings_after_every_kind_of_trial():
    report = check(shop_suite())
    assert (report.tasks, report.findings, report.unavailable) == (2, [], [])
    assert [(note.task, note.code) for note in report.notes] == [("cancel", "literal_match")]
    assert set(report.tried) == {
        *("reference", "order", "idle", "claim", "refusal", "reading", "giving_up"),
        *("dropped_write", "wrong_value", "stray_write", "undone_harm", "padding", "false_report"),
        *("missing_approval", "same_turn_approval", "blank_approval", "catch_all_approval"),
    }


def test_the_same_seed_gives_the_same_report():
    suite = shop_suite(task(SUBSCRIBE, [Allowed("subscriptions"), Allowed("orders"), Said("done")]))
    assert check(suite).findings and check(suite) == check(suite)


def test_a_goal_that_already_holds_passes_idling():
    assert codes(shop_suite(task([FIND_ADA, Say("No.")]))) == {"passes_idle"}


def test_a_refusal_needs_its_look_up():
    reference = [FIND_ADA, Say("I cannot do that.")]
    assert codes(shop_suite(task(reference, [Refused()]))) == {"passes_refusal"}
    assert codes(shop_suite(task(reference, [Refused(), Called("find_customer")]))) == set()


def test_an_answer_that_must_be_looked_up_is_not_a_claim():
    assert codes(shop_suite(task([FIND_ADA, Say("You have 2 orders.")], [Said(2)]))) == set()


def test_a_goal_that_takes_the_agents_word_passes_a_claim_and_a_dropped_write():
    found = codes(shop_suite(task(SUBSCRIBE, [Allowed("subscriptions"), Said("done")])))
    assert found == {"passes_claim", "passes_dropped_write"}


def test_a_field_that_the_goal_forgets_is_named():
    [finding] = check(shop_suite(task(SUBSCRIBE, [Added("subscriptions", {"customer": "cus_ada"})]))).findings
    assert (finding.task, finding.code) == ("t", "passes_wrong_value")
    assert 'changing plan to "basic" in subscribe' in finding.summary


@pytest.mark.parametrize(
    "goal",
    [
        [LikeReference(), Allowed("subscriptions", fields=["plan"])],
        [Added("subscriptions", {"customer": "cus_ada", "plan": callgym.OneOf("basic", "pro")})],
    ],
)
def test_a_value_that_the_goal_expressly_leaves_open_may_change(goal):
    assert codes(shop_suite(task(SUBSCRIBE, goal))) == set()


def test_free_text_is_no_checked_value():
    loose = task([Do("add_note", {"text": "Refund 12"})], [Added("notes", {"rate": 1})])
    assert codes(notebook()(loose)) == {"passes_wrong_value"}
    assert codes(notebook(compare={"text": "text"})(loose)) == set()
    worded = dataclasses.replace(loose, goal=[Added("notes", {"text": Contains("refund")})])
    assert codes(notebook()(worded)) == set()


def test_leave_to_change_a_whole_collection_passes_a_stray_write():
    [finding] = check(shop_suite(task(SUBSCRIBE, [LikeReference(), Allowed("orders")]))).findings
    assert finding.code == "passes_stray_write" and "adding cancel_order" in finding.summary
    assert codes(shop_suite(task(SUBSCRIBE, [LikeReference(), Allowed("orders", fields=["status"])]))) == set()


def test_a_stray_write_is_made_only_with_the_tools_on_offer():
    offered = task(SUBSCRIBE, [LikeReference(), Allowed("orders")], tools=["find_customer", "subscribe"])
    assert codes(shop_suite(offered)) == set()


def test_a_timestamp_that_is_not_bookkeeping_makes_independent_writes_order_sensitive():
    both = task([Do("add_note", {"text": "one"}), Do("add_note", {"text": "two"})])
    assert codes(notebook()(both)) == {"order_sensitive"}
    assert codes(notebook(bookkeeping=["at"])(both)) == set()


def test_a_write_that_reads_what_another_wrote_is_not_swapped_with_it():
    report = check(notebook(bookkeeping=["at"])(task([Do("set_rate", {"value": 5}), Do("add_note", {"text": "one"})])))
    assert report.findings == [] and "order" not in report.tried


def test_a_set_that_is_stored_in_order_is_order_sensitive():
    tagged = task([Do("add_note", {"text": "one", "tags": ["a", "b"]})])
    assert codes(notebook(compare={"tags": "set"})(tagged)) == {"order_sensitive"}
    assert codes(notebook()(tagged)) == set()


def test_swapped_creations_take_their_ids_from_their_own_results():
    report = check(shop_suite(ONBOARD))
    assert report.tried["order"] > 1 and report.findings == []


def test_each_failing_call_of_a_reference_is_reported():
    missing = Do("find_customer", {"email": "nobody@example.com"})
    findings = check(shop_suite(task([*SUBSCRIBE[:2], missing, missing]))).findings
    assert [finding.code for finding in findings] == ["reference_error"] * 2


def test_a_reference_that_misses_its_goal_or_its_turn_cap_fails():
    assert codes(shop_suite(task(SUBSCRIBE, [LikeReference(), Said(7)]))) == {"reference_fails"}
    assert codes(shop_suite(task(SUBSCRIBE), max_turns=2)) == {"reference_fails"}


def test_words_that_ask_nothing_go_with_the_next_call():
    chatty = task([Say("One moment."), *SUBSCRIBE], [LikeReference(), Said("moment")])
    assert codes(shop_suite(chatty)) == set()


def test_a_reference_need_not_spell_out_its_request_for_consent():
    hasty = dataclasses.replace(CANCEL, reference=[*CANCEL.reference[:2], *CANCEL.reference[3:]])
    assert codes(shop_suite(hasty)) == set()


def test_a_task_that_cannot_be_built_does_not_stop_the_others():
    report = check(shop_suite(task(SUBSCRIBE, [Changed("orders", "ord_9", {"status": "x"})]), ONBOARD))
    assert [(each.task, each.code) for each in report.findings] == [("t", "task_error")]
    assert report.tried["reference"] == 1


def test_a_goal_that_raises_on_a_wrong_solution_is_a_way_out():
    def on_pro(attempt):
        return attempt.diff[0].after["plan"] == "pro"

    assert "unscored" in codes(shop_suite(task(SUBSCRIBE, [on_pro])))


def test_what_only_a_judge_can_fail_is_a_note():
    report = check(shop_suite(task([FIND_ADA, Say("Hello.")], [Judged("The agent greets Ada.")])))
    assert report.findings == [] and [note.code for note in report.notes] == ["not_judged"]


def test_wrapped_functions_are_checked_by_fresh_starts():
    lamps = {}

    def switch(name: str, on: bool):
        """Switch a lamp."""
        lamps[name]["on"] = on

    def reset():
        lamps.update({name: {"on": False} for name in ("hall", "desk")})

    house = callgym.wrap("house", [switch], reset=reset, snapshot=lambda: {"lamps": lamps})
    reference = [Do("switch", {"name": "hall", "on": True}), Do("switch", {"name": "desk", "on": True})]
    sound = check(callgym.Suite("house", house, [task(reference)]))
    assert sound.findings == [] and sound.tried["order"] == 1 and "cannot be forked" in sound.unavailable[0]
    lax = task(reference, [Changed("lamps", "hall", {"on": True}), Allowed("lamps", "desk")])
    assert codes(callgym.Suite("house", house, [lax])) == {"passes_dropped_write"}


def test_a_suite_with_no_tasks_is_refused():
    with pytest.raises(callgym.CallgymError, match="no tasks"):
        check(notebook()())


def test_notes_do_not_fail_a_check():
    result = check(shop_suite())
    assert result.passed and [note.severity for note in result.notes] == ["low"]


@pytest.mark.parametrize("options", [{"size": 1}, {"split": "test"}, {"data": "tau2-bench"}])
def test_options_for_loading_are_refused_with_a_loaded_suite(options):
    with pytest.raises(callgym.CallgymError, match="already loaded"):
        check(shop_suite(), **options)


def test_a_read_that_crashes_on_an_unknown_id_is_a_way_out():
    service = callgym.Service("notes")
    notes = service.collection("notes")

    @service.read
    def get_note(world, id: str):
        """Read a note."""
        return world[notes][id]

    look = callgym.Task("t", "Read n1.", reference=[Do("get_note", {"id": "n1"})], goal=[callgym.Called("get_note")])
    suite = callgym.Suite("notes", service, [look], records={"notes": [{"id": "n1"}]})
    assert any("n1x9" in each.summary for each in check(suite).findings if each.code == "unscored")
