"""Calls that ask for far more work or memory than their own size. Each is refused, or answered without that work.

A call that took seconds would hold up every episode of its server.
"""

import difflib
import re

import pytest

import callgym
from callgym import Said, Task
from callgym.apis.calendar.service import rules, times
from callgym.apis.github.service.git import lines
from callgym.apis.slack.service import query
from callgym.rewards import provenance
from callgym.rewards.analysis import Analysis
from callgym.rewards.components.fabrication import fabrications
from tests.apis.box.service import client as box_client
from tests.apis.calendar.service.account import ME, Account
from tests.apis.github.service import client as github_client
from tests.apis.inferred.service.specs import INTEGER, TEXT, array, crud, operation, ref, spec, thing
from tests.apis.linear.service import workspace as linear_workspace
from tests.apis.slack.service import workspace as slack_workspace
from tests.apis.stripe.service import client as stripe_client
from tests.shop import shop_suite

NOT_SIMULATED = (400, "notSimulated")


@pytest.fixture
def count(monkeypatch):
    """`count(module, name)` gives a list that grows with each call of that function."""

    def counted(owner, name):
        calls, function = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: calls.append(None) or function(*arguments))
        return calls

    return counted


@pytest.mark.parametrize("limit", [999_999, 26_700])
def test_a_series_with_a_count_is_not_walked_from_its_start(count, limit):
    my = Account()
    for hour in range(25):
        my.add(f"03-02T09:{hour:02}", "03-02T10:00", recurrence=[f"RRULE:FREQ=DAILY;COUNT={limit}"])
    instants = count(times, "at")
    found = my.listed(singleEvents=True, timeMin="2099-01-01T00:00:00Z", timeMax="2099-01-03T00:00:00Z")
    assert len(found) == 50 and len(instants) < 1000


def test_rules_that_never_match_are_worked_out_once_for_each_kind_of_month():
    my = Account()
    for minute in range(25):
        my.add(f"03-02T09:{minute:02}", "03-02T10:00", recurrence=["RRULE:FREQ=MONTHLY;BYDAY=5MO;BYMONTHDAY=1"])
    rules._period.cache_clear()
    assert len(my.listed(singleEvents=True, timeMin="2026-03-01T00:00:00Z")) == 25
    assert rules._period.cache_info().misses <= 7 * 4


def test_a_query_is_refused_once_it_has_walked_too_far_through_series():
    my = Account()
    for minute in range(25):
        my.add(f"03-02T09:{minute:02}", "03-02T10:00", recurrence=["RRULE:FREQ=DAILY", "EXRULE:FREQ=DAILY"])
    assert my.refusal("events_list", "primary", singleEvents=True) == NOT_SIMULATED
    assert my.listed(singleEvents=True, timeMin="2027-01-01T00:00:00Z", timeMax="2027-02-01T00:00:00Z") == []


@pytest.mark.slow
def test_a_calendar_of_many_endless_series_can_be_paged_to_its_end():
    my = Account()
    for minute in range(24):
        my.add(f"03-02T09:{minute:02}", "03-02T10:00", recurrence=["RRULE:FREQ=DAILY"])
    asked = {
        "singleEvents": True,
        "maxResults": 2500,
        "timeMin": "2026-03-01T00:00:00Z",
        "fields": "nextPageToken,items/id",
    }
    pages = [my("events_list", "primary", **asked)]
    while token := pages[-1].get("nextPageToken"):
        pages.append(my("events_list", "primary", **asked, pageToken=token))
    assert len({each["id"] for page in pages for each in page["items"]}) == 24 * 730


def test_free_busy_is_refused_where_instances_that_last_centuries_overlap():
    my = Account()
    for _ in range(10):
        my.add(end={"dateTime": "2900-01-01T00:00:00Z", "timeZone": "UTC"}, recurrence=["RRULE:FREQ=DAILY"])
    window = {"timeMin": "2099-01-01T00:00:00Z", "timeMax": "2099-01-02T00:00:00Z"}
    assert my.refusal("freebusy_query", items=[{"id": ME}], **window) == NOT_SIMULATED


def test_a_page_of_large_events_ends_early_and_the_next_goes_on():
    my = Account()
    guests = [{"email": f"guest{number}@example.com"} for number in range(2000)]
    series = my.add(attendees=guests, recurrence=["RRULE:FREQ=DAILY"])
    first = my("events_instances", "primary", series["id"], maxResults=2500)
    second = my("events_instances", "primary", series["id"], maxResults=1, pageToken=first["nextPageToken"])
    assert 1 < len(first["items"]) < 50
    assert (
        second["items"][0]["start"]["dateTime"] == my.starts(series, maxResults=50, maxAttendees=1)[len(first["items"])]
    )


def test_a_calendar_search_has_a_limit_on_its_words():
    my, words = Account(), " ".join(f"w{number}" for number in range(50_000))
    my.add(attendees=[{"email": "guest@example.com", "displayName": words}])
    assert my.refusal("events_list", "primary", q=words) == NOT_SIMULATED


def tree_of(hub, entries):
    return hub.send("POST", "/git/trees", {"tree": entries})


def test_a_tree_cannot_multiply_its_files():
    hub = github_client.Client()
    inner = tree_of(hub, [{"path": str(at), "mode": "100644", "content": "a"} for at in range(500)]).json()["sha"]
    folders = [{"path": str(at), "mode": "040000", "sha": inner} for at in range(500)]
    assert tree_of(hub, folders[:2]).status == 201
    assert b"not simulated" in tree_of(hub, folders).body


def test_a_tree_cannot_multiply_a_large_file():
    hub = github_client.Client()
    blob = hub.ok("POST", "/git/blobs", {"content": "a" * 900_000})["sha"]
    copies = [{"path": str(at), "mode": "100644", "sha": blob} for at in range(1000)]
    assert tree_of(hub, copies[:2]).status == 201
    assert b"not simulated" in tree_of(hub, copies).body


def test_a_diff_of_countless_edits_stops_looking_for_matches_and_is_still_right(count):
    old = [f"{number}\n" for number in range(20_000)]
    new = [line if at % 2 else f"x{line}" for at, line in enumerate(old)]
    searches = count(difflib.SequenceMatcher, "find_longest_match")
    rows = lines.patch("".join(old), "".join(new)).text.split("\n")[1:]
    assert [f"{row[1:]}\n" for row in rows if row[0] != "+"] == old
    assert [f"{row[1:]}\n" for row in rows if row[0] != "-"] == new
    assert len(searches) < 100


@pytest.mark.parametrize(("rows", "comments", "told"), [(100_000, 20, b"too large"), (1000, 5000, b"not simulated")])
def test_a_review_cannot_multiply_a_diff(rows, comments, told):
    hub = github_client.Client()
    number = hub.propose(text="a\n" * rows)
    remarks = [{"path": "a.txt", "body": "No.", "line": rows}] * comments
    assert told in hub.send("POST", f"/pulls/{number}/reviews", {"comments": remarks}).body


def test_a_mention_of_an_impossible_login_makes_no_pattern(count):
    hub = github_client.Client()
    hub.ok("POST", "/issues", {"title": "A bug"})
    escaped = count(re, "escape")
    assert hub.get(f"/issues?mentioned={'a' * 900_000}") == [] and not escaped


def test_a_folder_cannot_double_its_bytes_for_ever():
    box = box_client.Client()
    folder = box.folder("Outer")
    box.file("Large", "a" * 900_000, folder)
    for round in range(4):
        copy = box("copy_folder", folder_id=folder, parent={"id": "0"}, name=str(round))["id"]
        box("update_folder", folder_id=copy, parent={"id": folder})
    assert box.refusal("copy_folder", folder_id=folder, parent={"id": "0"}, name="More")[0] == 400


def test_folders_cannot_be_stacked_without_end():
    box = box_client.Client()
    chain = ["0"]
    for _ in range(101):
        chain.append(box.folder("Inner", chain[-1]))
    other = box.folder("Other")
    assert box.refusal("copy_folder", folder_id=other, parent={"id": chain[-1]})[0] == 400
    assert box.refusal("update_folder", folder_id=other, parent={"id": chain[-1]})[0] == 400


def test_arguments_with_countless_problems_are_refused_for_the_first():
    result = box_client.Client().episode.call("box_search", {"query": "a", "size_range": ["x"] * 200_000})
    assert [each["name"] for each in result.body["context_info"]["errors"]] == ["size_range[0]"]


def test_a_slack_search_reads_each_message_once(count):
    slack = slack_workspace.Workspace()
    slack.post("word " * 8000)
    readings = count(query, "stems")
    assert slack("search.messages", query="word " + "-other " * 99)["messages"]["total"] == 1
    assert len(readings) < 110


@pytest.mark.parametrize(("name", "most"), [("discounts", 20), ("add_invoice_items", 20), ("expand", 100)])
def test_a_list_that_stripe_is_sent_has_a_limit(name, most):
    api = stripe_client.Client()
    price = {"currency": "usd", "unit_amount": 100, "product_data": {"name": "Plan"}}
    item = {
        "discounts": {"coupon": api.post("coupons", percent_off=1, duration="forever")["id"]},
        "add_invoice_items": {"price": api.post("prices", **price)["id"]},
        "expand": "customer",
    }[name]
    plan = api.post("prices", **price, recurring={"interval": "month"})["id"]
    fields = {"customer": api.post("customers")["id"], "items": [{"price": plan}], "trial_period_days": 1}
    fields |= {"payment_behavior": "default_incomplete"}
    api.post("subscriptions", **fields, **{name: [item] * most})
    assert api.refused(400, "POST", "subscriptions", **fields, **{name: [item] * (most + 1)})["param"] == name


def test_a_linear_batch_cannot_multiply_a_long_text():
    linear = linear_workspace.Workspace(linear_workspace.sandbox().start())
    ids = [linear.create() for _ in range(50)]
    linear("issue_batch_update", ids=ids, input={"description": "word " * 1000})
    assert "too complex" in linear.refusal("issue_batch_update", ids=ids, input={"description": "word " * 100_000})


def test_graphql_variables_have_the_limit_that_a_document_has():
    linear = linear_workspace.Workspace(linear_workspace.sandbox().start())
    document = "query ($filter: IssueFilter) { issues(filter: $filter) { nodes { id } } }"
    assert b"too complex" in linear.post({"query": document, "variables": {"filter": {"or": [{}] * 200_000}}}).body


def test_an_inferred_list_refuses_countless_keys_to_sort_by():
    routes = {**crud("/pets", "Pet", thing(name=TEXT)), "GET /pets": operation(array(ref("Pet")), sort=TEXT)}
    episode = callgym.from_openapi(spec(routes, Pet=thing("id", id=INTEGER, name=TEXT))).start()
    (tool,) = (
        name for name, each in episode.suite.operations.items() if "sort" in each.signature.parameters["properties"]
    )
    assert episode.call(tool, {"sort": "name,-id"}).ok
    assert "not simulated" in episode.call(tool, {"sort": "name," * 100_000}).text


def test_tracing_a_repetitive_value_is_linear(count):
    finds = count(provenance, "_joins")
    assert not provenance.holds("a" * 20_000, "a" * 10_000)
    assert len(finds) < 1000


@pytest.mark.parametrize("in_words", [True, False])
def test_only_so_many_of_the_agents_values_are_traced(count, in_words):
    ids = [f"ord_{number}" for number in range(10_000, 30_000)]
    episode = shop_suite().start("cancel")
    episode.call("cancel_order", {"order_id": "ord_101" if in_words else ids})
    rollout, searches = episode.finish(" ".join(ids) if in_words else None), count(provenance.Sources, "_find")
    assert len(fabrications(Analysis(rollout))) >= provenance.MAX_TRACED
    assert len(searches) < 2 * provenance.MAX_TRACED


def test_a_linear_filter_pays_for_the_text_that_it_reads():
    linear = linear_workspace.Workspace(linear_workspace.sandbox().start())
    linear.create(description="é " * 100_000)
    conditions = [{"description": {"containsIgnoreCaseAndAccent": "x"}}] * 1000
    assert "steps" in linear.refusal("issues", filter={"or": conditions})


@pytest.mark.parametrize("piece", ["9", "9,999", "_", "A9", "<tool_call>", '<tool_call>"name" '])
def test_a_long_run_in_the_agents_words_is_judged_and_scored(piece):
    """Anything quadratic in its length would take many minutes."""
    episode = shop_suite().start(Task("tell", "How much?", goal=[Said(508)]))
    episode.step(f"It is $508. {piece * (200_000 // len(piece))}")
    (rollout,) = callgym.score(episode.finish(), "gated")
    assert rollout.success and rollout.reward is not None
