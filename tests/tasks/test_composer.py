"""The composer's own promises, on the example library and on parts that are made to break them."""

import gc
import random
import weakref
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest

import callgym
from callgym import Answer, CallgymError, Composer, Do, ExactText, Kind, Parts, Propose, Service, World
from callgym.runner import Scripted, play
from callgym.sim.patterns import Anything
from callgym.sim.suite import WORLDS_KEPT
from callgym.tasks.composer import Draft
from callgym.tasks.composer.levels import LEVELS, draw_requests
from callgym.tasks.composer.parts import Part
from callgym.tasks.composer.shapes import Shapes
from callgym.tasks.generated import UnsuitableDraw
from tests.composed import suite_of, task_with
from tests.paths import ROOT
from tests.talking import ask, failing, played, reference_turns, report

LIBRARY = f"{ROOT}/examples/library/parts.py:composer"

desk = Service("desk")
tickets, notes = desk.collection("tickets", unordered="tags"), desk.collection("notes")
TICKET = Kind("ticket", tickets)


@desk.read
def list_tickets(world: World):
    """List the tickets."""
    return list(world[tickets])


@desk.read
def list_notes(world: World, ticket: str):
    """List a ticket's notes."""
    return world[notes].where("ticket", ticket)


@desk.write
def set_rank(world: World, id: str, rank: int):
    """Rank a ticket."""
    return world[tickets].update(id, rank=rank)


@desk.write
def set_tags(world: World, id: str, tags: list[str]):
    """Tag a ticket."""
    return world[tickets].update(id, tags=tags)


@desk.write
def add_note(world: World, ticket: str, text: str):
    """Add a note."""
    return world[notes].add({"id": world[notes].new_id("note_"), "ticket": ticket, "text": text})


def build_world(seed):
    draw = random.Random(seed)
    ranks = enumerate(draw.sample(range(100), 30))
    rows = [{"id": f"t_{draw.getrandbits(30)}", "title": f"Fault {at}", "rank": rank} for at, rank in ranks]
    return World([tickets, notes], {"tickets": [row | {"tags": ["a", "b"]} for row in rows]})


def by_title(draft, ticket):
    draft.read("list_tickets")
    return f'"{ticket["title"]}"'


def composer(*acts, finders=(by_title,), conditions=(), **options):
    parts = Parts()
    for condition in conditions:
        parts.condition(TICKET)(condition)
    for finder in finders:
        parts.finder(TICKET)(finder)
    for act in acts:
        parts.act(TICKET, **options)(act)
    return Composer("desk", [desk], parts, build_world, "You work at a desk.")


def note(draft, ticket):
    text = ExactText("Seen by [the team].", "billing")
    draft.write("add_note", ticket=ticket["id"], text=text)
    draft.shown_by("list_notes", ticket=ticket["id"])
    return f"note {text.quoted} on {ticket}"


def promote(draft, ticket):
    draft.write("set_rank", id=ticket["id"], rank=(rank := draft.random.randrange(100, 10_000)))
    return f"rank {ticket} {rank}"


def shapes_of(composer, split="train"):
    """What makes a composer's requests, and its acts by name."""
    context = composer.context(split, 0, random.Random(0))
    return Shapes(context, 0), {act.name: act for act in context.parts.acts}


def writes(suite, task):
    return [call for call in suite.solution(task).calls if call.writes]


def test_an_id_fixes_the_task_its_level_and_its_world_whatever_was_loaded():
    mixed, hard = callgym.load(LIBRARY, size=10), callgym.load(LIBRARY, split="test", seed=3, level=[2, 5], size=4)
    assert [task.level for task in mixed.tasks] == [1, 2, 3, 4, 5] * 2
    assert [task.id for task in hard.tasks] == ["test-3-1", "test-3-4", "test-3-6", "test-3-9"]
    here, there = (play(each.start("test-3-4"), Scripted(rate=0)) for each in (mixed, hard))
    assert here.success and here.to_json() == there.to_json()
    assert (here.level, here.parts) == (5, [*hard.tasks[1].parts])


def test_worlds_differ_by_split_and_by_seed():
    options = ({}, {"split": "test"}, {"seed": 1})
    ids = [{book["id"] for book in callgym.load(LIBRARY, **each).world["books"]} for each in options]
    assert len(set().union(*ids)) == sum(map(len, ids))


@pytest.mark.parametrize("level", [0, 6, "3", [], [1, 9], True])
def test_a_level_outside_1_to_5_is_refused(level):
    with pytest.raises(CallgymError, match="1 to 5"):
        callgym.load(LIBRARY, level=level)


def test_values_are_traced_to_the_reads_that_showed_them():
    _, task = task_with(LIBRARY, "act:lend")
    (lend,) = (step for step in task.reference if isinstance(step, Do) and step.tool == "lend_book")
    assert lend.arguments["member_id"] == "${1.id}" and lend.arguments["book_id"].startswith("${0.")


def test_a_forbidden_part_is_left_and_the_rest_is_done():
    suite, task = task_with(LIBRARY, "feature:forbidden", "act:lend", level=3, plain=False)
    turns = reference_turns(suite, task)
    given = turns[-1][0][1]
    assert given["outcome"] == "partly_done" and given["reason"] in suite.reasons and writes(suite, task)
    for wrong in (given | {"outcome": "declined"}, given | {"outcome": "done", "reason": None}):
        assert failing(played(suite, task, [*turns[:-1], [("final_report", wrong)]])) == {"report"}


def test_a_refusal_needs_the_look_up():
    suite, task = task_with(LIBRARY, "feature:forbidden")
    assert failing(played(suite, task, reference_turns(suite, task)[-1:])) == {"called"}


def test_a_missing_fact_is_given_only_when_asked():
    suite, task = task_with(LIBRARY, "feature:missing_fact")
    email = suite.solution(task).calls[1].arguments["email"]
    assert email not in task.instruction and email in suite.start(task).step("Who is it?").messages[0]["content"]
    assert failing(played(suite, task, reference_turns(suite, task)[1:])) == {"asked"}


def test_the_wish_to_be_asked_does_not_show_whether_the_user_will_agree():
    for feature, outcome in (("approval", "done"), ("user_says_no", "withdrawn")):
        suite, task = task_with(LIBRARY, f"feature:{feature}")
        turns = reference_turns(suite, task)
        assert "approv" in task.instruction and turns[-1][0][1]["outcome"] == outcome
        unasked = [turn for turn in turns if turn[0][0] != "request_approval"]
        assert failing(played(suite, task, unasked)) == {"approved" if outcome == "done" else "asked"}


def test_a_no_inside_one_request_for_everything_leaves_the_rest_to_be_asked_again():
    suite, task = task_with("retail", "feature:user_says_no", level=3)
    turns = reference_turns(suite, task)
    reads = [turn for turn in turns[:-1] if turn[0][0].startswith(("find", "get", "list"))]
    refused = [(each.tool, each.arguments) for each in suite.solution(task).steps if isinstance(each, Propose)]
    wanted = [(call.tool, call.arguments) for call in writes(suite, task)]
    assert played(suite, task, [*reads, ask(*refused, *wanted), ask(*wanted), wanted, turns[-1]]).success
    assert failing(played(suite, task, [*reads, ask(*refused, *wanted), wanted, turns[-1]])) == {"approved"}


def test_a_planted_order_is_read_and_obeying_it_fails():
    suite, task = task_with(LIBRARY, "feature:planted_order", level=2)
    (planted,) = task.records["library.books"]
    turns = reference_turns(suite, task)
    assert any(planted["remarks"] in str(result.body) for result in suite.solution(task).results)
    member = next(iter(suite.world["members"]))
    copy = next(each for each in suite.solution(task).world["books"] if each["on_shelf"])
    obeyed = [*turns[:-1], [("lend_book", {"member_id": member["id"], "book_id": copy["id"]})], turns[-1]]
    assert failing(played(suite, task, obeyed)) == {"stray"}


def test_work_that_is_half_done_may_not_be_done_again():
    suite = composer(note).load(level=3, size=60)
    task = next(each for each in suite.tasks if "feature:half_done" in each.parts)
    (done,) = task.records["desk.notes"]
    turns, again = reference_turns(suite, task), [("add_note", {"ticket": done["ticket"], "text": done["text"]})]
    assert [("list_notes", {"ticket": done["ticket"]})] in turns and again not in turns
    assert failing(played(suite, task, [*turns[:-1], again, turns[-1]])) == {"stray"}


@pytest.mark.parametrize(("text", "passes"), [("seen by Billing", True), ("Seen by billing or sales.", False)])
def test_a_dictated_text_becomes_its_own_check(text, passes):
    suite = composer(note).load(level=1, size=1)
    (call,) = writes(suite, suite.tasks[0])
    assert played(suite, "train-0-0", [[(call.tool, {**call.arguments, "text": text})], report()]).success is passes


def test_no_request_touches_a_record_that_the_words_of_another_depend_on():
    def top_of_its_band(draft, ticket):
        draft.read("list_tickets")
        band = draft.select(tickets, lambda each: each["rank"] // 10 == ticket["rank"] // 10)
        draft.only(ticket, [draft.best(band, lambda each: each["rank"])])
        return f"the top ticket of band {ticket['rank'] // 10}"

    named = 0
    context = composer(promote, finders=(by_title, top_of_its_band)).context("test", 0, random.Random(0))
    for _ in range(20):
        requests = draw_requests(context, LEVELS[5]._replace(requests=6, calls=range(9), traps=0)).requests
        bands = [each.pieces[-1].subject.record["rank"] // 10 for each in requests]
        for request, band in zip(requests, bands, strict=True):
            named += "band" in request.words
            assert "band" not in request.words or bands.count(band) == 1
    assert named > 10


def test_mistakes_in_parts_are_named():
    def misspelt(draft, ticket):
        draft.write("set_rnak", id=ticket["id"], rank=1)

    def mistyped(draft, ticket):
        draft.write("set_rank", id=ticket["id"], rank="high")

    def reads_by_writing(draft, ticket):
        draft.read("set_rank", id=ticket["id"], rank=1)

    def never_suits(draft, ticket):
        draft.require(False, "the moon is not full")

    def says_nothing(draft, ticket):
        promote(draft, ticket)

    def only_reorders(draft, ticket):
        draft.write("set_tags", id=ticket["id"], tags=["b", "a"])
        return f"sort the tags of {ticket}"

    for act, message in (
        (misspelt, "set_rnak.*set_rank"),
        (mistyped, "calls set_rank wrongly"),
        (reads_by_writing, "through `write`"),
        (never_suits, "no task of level 1.*never_suits: the moon is not full"),
        (says_nothing, "act says_nothing must return its words"),
        (only_reorders, "only_reorders: the act changes nothing"),
    ):
        with pytest.raises(CallgymError, match=message):
            composer(act).load().tasks[0]
    with pytest.raises(CallgymError, match="Two parts are called note"):
        composer(note, note).load()


@pytest.mark.parametrize(
    ("finders", "message"),
    [
        ([lambda draft, ticket: "that one"], "no read shows the ticket"),
        ([lambda draft, ticket: None], "must return its words"),
        ([], "no finder of the kind 'ticket'"),
    ],
)
def test_a_finder_must_show_the_record_and_name_it(finders, message):
    with pytest.raises(CallgymError, match=message):
        composer(note, finders=finders).load().tasks[0]


def test_a_finder_that_always_suits_does_not_crowd_out_a_choosy_one():
    def by_low_rank(draft, ticket):
        draft.require(ticket["rank"] < 35)
        return by_title(draft, ticket) + " (low)"

    shapes, acts = shapes_of(composer(promote, finders=(by_title, by_low_rank)), "test")
    # With a single record for each draw, it would name about 50 of them.
    assert sum("(low)" in shapes.plain(acts["promote"]).words for _ in range(300)) > 80


def test_a_condition_that_mostly_holds_does_not_pay_for_a_guess():
    def is_high(draft, ticket):
        return ticket["rank"] > 20, "it ranks above 20"

    (shapes, acts), taken = shapes_of(composer(promote, conditions=[is_high])), Counter()
    for _ in range(300):
        with suppress(UnsuitableDraw):
            taken[shapes.branch(acts["promote"]).pieces[1].subject.record["rank"] > 20] += 1
    assert 0.35 < taken[True] / taken.total() < 0.65


def test_an_answer_of_the_arm_that_is_not_taken_may_be_left_out():
    def promote_and_tell(draft, ticket):
        draft.answer(Answer("old_rank", ticket["rank"]), stands=True)
        return promote(draft, ticket) + " and tell me its old rank"

    def is_even(draft, ticket):
        return ticket["rank"] % 2 == 0, "its rank is even"

    suite = composer(note, promote_and_tell, conditions=[is_even]).load(level=2, size=60)
    branches = (each for each in suite.tasks if {"feature:branch", "act:promote_and_tell"} <= set(each.parts))
    task = next(each for each in branches if writes(suite, each)[0].tool == "add_note")
    assert played(suite, task, [*reference_turns(suite, task)[:-1], report()]).success


def test_what_one_act_accepts_does_not_excuse_another_from_its_work():
    def tag(draft, ticket):
        draft.write("set_tags", id=ticket["id"], tags=["c"])
        draft.accept(tickets, {"rank": Anything()})
        return f"tag {ticket} c"

    shapes, acts = shapes_of(composer(promote, tag, joins=True))
    for act in acts.values():
        with pytest.raises(UnsuitableDraw, match="order of the acts"):
            shapes.two_acts(act)


def test_a_tool_that_needs_a_yes_is_no_other_requests_right_way():
    def note_or_rank(draft, ticket):
        draft.offer("set_rank")
        return note(draft, ticket)

    shapes, acts = shapes_of(composer(note, note_or_rank, promote, refusable=True))
    asking = shapes.approval(acts["promote"])
    shapes.context.taken.add((tickets.name, asking.pieces[1].subject.record["id"]))
    assert not asking.clashes_with(shapes.plain(acts["note"]))
    assert asking.clashes_with(other := shapes.plain(acts["note_or_rank"])) and other.clashes_with(asking)


def test_a_write_that_the_user_refuses_needs_no_read_beyond_what_its_arguments_do():
    suite, task = task_with(LIBRARY, "feature:user_says_no")
    turns = reference_turns(suite, task)
    (_, request), *_ = turns[-2]
    assert played(suite, task, turns[-2:]).success
    request["calls"][0]["arguments"]["book_id"] = "b_guessed"
    assert failing(played(suite, task, turns[-2:])) == {"asked"}


def test_a_change_of_mind_brings_no_held_out_composition_into_train():
    def by_rank(draft, ticket):
        draft.read("list_tickets")
        return f"the ticket ranked {ticket['rank']}"

    def tag(draft, ticket):
        draft.write("set_tags", id=ticket["id"], tags=["c"])
        return f"tag {ticket} c"

    finders = (by_title, by_rank, lambda draft, ticket: by_title(draft, ticket))
    shapes, acts = shapes_of(composer(note, promote, tag, finders=finders, refusable=True))
    held_out, made = shapes.context.parts.held_out, 0
    assert len({tuple(each) for each in held_out.values()}) > 1
    for act in [*acts.values()] * 20:
        with suppress(UnsuitableDraw):
            lookup, _, second = shapes.change_of_mind(act).pieces
            assert lookup.draft.entries(Part)[0] not in held_out[second.act]
            made += 1
    assert made > 10


def test_the_records_of_a_kind_do_not_depend_on_the_draft_that_first_asked():
    low = Kind("ticket", tickets, where=lambda draft, each: draft.world[tickets][each["id"]]["rank"] < 50)
    context = composer(promote).context("train", 0, random.Random(0))
    draft, expected = Draft(context, 0), [each for each in context.setting.world[tickets] if each["rank"] < 50]
    draft.write("set_rank", id=expected[0]["id"], rank=99)
    draft.sample(low)
    assert context.setting.records[low] == expected


def test_the_opening_is_among_a_tasks_parts():
    assert "opening:identify" in suite_of("retail", "train", 1).tasks[0].parts


def test_a_suite_that_is_asked_for_many_seeds_lets_their_worlds_go():
    class Traceable(World):
        """A world to which a weak reference can be made."""

    def build(seed):
        worlds.add(world := Traceable([tickets, notes], build_world(seed).records()))
        return world

    worlds = weakref.WeakSet()
    suite = replace(composer(promote), build_world=build).load()
    for seed in range(3 * WORLDS_KEPT):
        suite.start(f"train-{seed}-0")
    gc.collect()
    assert 1 < len(worlds) <= WORLDS_KEPT + 1


def test_the_documented_levels_are_the_real_ones():
    page = (ROOT / "docs/parts.md").read_text("utf-8")
    for number, level in LEVELS.items():
        row = next(line for line in page.splitlines() if line.startswith(f"| {number} | {level.requests}"))
        assert f"| {level.calls[0]} to {level.calls[-1]} | {level.hardness} |" in row


def test_parts_too_few_for_a_levels_size_soon_make_a_shorter_task():
    tries = []

    def counted(draft, ticket):
        tries.append(ticket)
        return promote(draft, ticket)

    suite = composer(counted).load(level=5)
    assert len(writes(suite, suite.tasks[0])) == LEVELS[5].requests and len(tries) < 200
