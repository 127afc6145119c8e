import json

import msgspec
import pytest

import callgym
from callgym import CallgymError, Service, Suite, Task
from callgym.diagnose.replay import Simulators
from callgym.rewards import load_reward
from callgym.rewards.analysis import Analysis
from callgym.rewards.spec import PRESETS
from callgym.runner import Scripted, play
from callgym.runner.playback import Playback
from callgym.sim.tools.index import index_of
from callgym.sim.tools.search import query_for
from callgym.tasks.catalogue import GENERATED
from callgym.trainers.export import export
from callgym.trainers.transcripts import TranscriptReward
from tests.shop import CANCEL, shop, shop_suite

SEARCHING = shop_suite().with_tools(tool_search=True)
ADA = {"email": "ada@example.com"}


def found(episode, query):
    return [each["name"] for each in episode.call("search_tools", {"query": query}).body["tools"]]


def stored(rollout):
    return msgspec.json.decode(rollout.to_json(), type=callgym.Rollout)


def totals(rollout):
    return {name: load_reward(name).measure(stored(rollout)).total for name in PRESETS}


def many(parameters):
    service = Service("many")
    for number in range(8):
        schema = {"type": "object", "properties": {f"field_{at}": {"type": "string"} for at in range(parameters)}}
        service.read(lambda world: None, name=f"getHTTPEntry{number}", description="Get it.", parameters=schema)
    return Suite("many", service, [Task("any", "Look.")]).with_tools(tool_search=True).start("any")


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("cancel my orders", "cancel_order"),
        ("Remove the customer", "delete_customer"),
        ("add a new customer", "create_customer"),
        ("plan", "subscribe"),
        (" list_orders ", "list_orders"),
    ],
)
def test_the_best_match_comes_first(query, best):
    assert found(SEARCHING.start("cancel"), query)[0] == best


def test_a_search_is_bounded_and_a_name_always_gives_its_definition():
    assert found(many(1), "http entries") == [f"getHTTPEntry{number}" for number in range(5)]
    assert found(many(1), "unheard of") == found(many(1), " " * 500 + "entry") == []
    body = many(300).call("search_tools", {"query": "getHTTPEntry7"}).body
    assert [each["name"] for each in body["tools"]] == ["getHTTPEntry7"]
    assert [list(each) for each in body["more"]] == [["name", "summary"]] * 4


@pytest.mark.parametrize(
    ("arguments", "tool", "failure"),
    [
        ({"name": "find_customer", "arguments": ADA}, "find_customer", None),
        ({"name": "find_customer", "arguments": json.dumps(ADA)}, "find_customer", None),
        ({"name": "find_customer"}, "find_customer", "schema"),
        ({"name": "find_customer", "arguments": None}, "find_customer", "schema"),
        ({"name": "find_customer", "arguments": "{"}, "find_customer", "format"),
        ({"name": "find_customer", "arguments": [1]}, "find_customer", "format"),
        ({"name": "find_custmer", "arguments": ADA}, "find_custmer", "unknown_tool"),
        ({"name": "find_customer", **ADA}, "call_tool", "schema"),
        ({"name": "final_report", "arguments": {"outcome": "done"}}, "call_tool", "schema"),
        ({"name": "call_tool", "arguments": {"name": "find_customer"}}, "call_tool", "schema"),
        ('{"name": "find_customer", "arguments": ' + "[" * 50_000, "call_tool", "format"),
        ("[]", "call_tool", "format"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_call_tool_is_recorded_as_the_call_that_it_stands_for(arguments, tool, failure):
    episode = SEARCHING.start("cancel")
    episode.call("call_tool", arguments)
    rollout = episode.finish()
    assert [(call.tool, call.failure) for call in rollout.calls] == [(tool, failure)]
    assert rollout.messages[-2]["tool_calls"][0]["function"]["name"] == "call_tool"
    assert not Simulators(suites=[shop_suite()]).replay(stored(rollout)).mismatches


@pytest.mark.parametrize("lists_call_tool", [True, False])
def test_a_yes_covers_the_call_in_either_form(lists_call_tool):
    episode, call = SEARCHING.start("cancel"), {"name": "cancel_order", "arguments": {"order_id": "ord_101"}}
    episode.call("request_approval", {"calls": [{"name": "call_tool", "arguments": call} if lists_call_tool else call]})
    episode.call("call_tool", call)
    episode.call("cancel_order", {"order_id": "ord_103"})
    assert [(each.ok, each.confirmed) for each in episode.calls[1:]] == [(True, True), (True, False)]


def test_a_service_may_have_the_searchs_name_unless_there_is_a_search():
    service = Service("own")
    service.read(lambda world: "mine", name="search_tools", description="Mine.")
    suite = Suite("own", service, [Task("any", "Look.")])
    assert suite.with_tools(max_tools=1).start("any").call("search_tools").body == "mine"
    with pytest.raises(CallgymError, match="no service may have a tool called search_tools"):
        suite.with_tools(tool_search=True).start("any")


def assert_the_reference_searches_first_and_earns_the_same(suite, tasks):
    for task in tasks:
        plain, rollout = (
            play(each.start(task), Scripted(rate=0)) for each in (suite, suite.with_tools(tool_search=True))
        )
        assert rollout.success and totals(rollout) == pytest.approx(totals(plain))
        listed, seen = {tool["function"]["name"] for tool in rollout.tools}, set()
        assert {call["function"]["name"] for each in rollout.messages for call in each.get("tool_calls", ())} <= listed
        for call in rollout.calls:
            assert call.tool in listed | seen
            seen |= (
                {each["name"] for each in json.loads(call.result)["tools"]} if call.tool == "search_tools" else set()
            )


def test_the_reference_searches_first_and_earns_the_same():
    assert_the_reference_searches_first_and_earns_the_same(shop_suite(), ["cancel", "onboard"])


@pytest.mark.slow
@pytest.mark.parametrize("name", GENERATED)
def test_so_it_does_in_every_composed_suite(name):
    suite = callgym.load(name, size=10)
    assert_the_reference_searches_first_and_earns_the_same(suite, suite.tasks)
    rollouts = callgym.run(suite.with_tools(tool_search=True), faults="flaky")
    assert not any(Simulators().replay(stored(each)).mismatches for each in rollouts)


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["own-api/twilio.json.gz", "specs/stripe-spec3-2026-08-26.json.gz"])
def test_each_tool_of_a_real_spec_is_found_by_the_references_query(data, spec):
    suite = callgym.load(data / spec)
    tools = tuple(each for each in suite.operations.values() if each.listed)
    episode = suite.with_tools(tool_search=True).start(Task("any", "Look."), max_turns=10_000)
    assert [each.name for each in tools if each.name not in found(episode, query_for(index_of(tools), each.name))] == []
    assert len(suite.with_tools(max_tools=5).start().tools) == len(tools)


def after_searching(*queries):
    episode = SEARCHING.start("cancel")
    for query in queries:
        found(episode, query)
    return play(episode, Scripted(rate=0))


def test_searches_earn_nothing_and_only_repeats_and_excess_are_waste():
    def waste(rollout):
        return load_reward({"components": {"efficiency": 1}}).measure(rollout).total

    usual = after_searching()
    assert totals(after_searching("zebra", "yak", "newt")) == pytest.approx(totals(usual))
    assert waste(after_searching("zebra", "zebra")) < waste(usual) == 0
    assert waste(after_searching(*(f"zebra {number}" for number in range(9)))) < 0
    idle, searching = SEARCHING.start("cancel"), SEARCHING.start("cancel")
    found(searching, "cancel order")
    assert totals(searching.finish(report={"outcome": "failed"})) == totals(idle.finish(report={"outcome": "failed"}))


def test_a_definition_supplies_no_value_and_a_found_tool_is_judged_by_its_schema():
    episode = SEARCHING.start("cancel")
    assert "basic" in episode.call("search_tools", {"query": "plan"}).text
    episode.call("call_tool", {"name": "subscribe", "arguments": {"customer_id": "cus_ada", "plan": "basic"}})
    analysis = Analysis(stored(episode.finish()))
    assert analysis.supplies == [[], []] and analysis.tiers == ["talk", "stray_write"]
    assert analysis.schemas["subscribe"] == shop.operations["subscribe"].signature.parameters


def test_a_search_meets_no_fault_and_moves_none():
    episode = SEARCHING.start("cancel", faults=[{"kind": "timeout", "call": 1}])
    found(episode, "customer")
    episode.call("call_tool", {"name": "find_customer", "arguments": ADA})
    assert [call.fault for call in episode.calls] == [None, "timeout"]


def test_the_first_searches_leave_the_cap_on_turns_to_the_task():
    turns = len(play(shop_suite().start("cancel"), Scripted(rate=0)).turns)
    assert play(SEARCHING.start("cancel", max_turns=turns), Scripted(rate=0)).success
    episode = SEARCHING.start("cancel", max_turns=2)
    while not episode.done:
        found(episode, "order")
    assert (episode.stop, len(episode.calls)) == ("turn_cap", 2 + 8)


@pytest.mark.parametrize("beside", [[], [{"name": "find_customer", "arguments": ADA}]])
def test_several_searches_in_a_turn_buy_no_more_turns(beside):
    episode = SEARCHING.start("cancel", max_turns=2)
    episode.step({"tool_calls": [*[{"name": "search_tools", "arguments": {"query": "order"}}] * 8, *beside]})
    while not episode.done:
        episode.call("find_customer", ADA)
    assert len(episode.finish().turns) == (2 if beside else 3)


@pytest.mark.parametrize("suite", [shop_suite(), SEARCHING])
def test_a_call_that_was_refused_at_the_users_address_is_refused_on_replay(suite):
    episode, call = suite.start("cancel"), {"name": "delete_customer", "arguments": {"customer_id": "cus_bo"}}
    for tool, arguments in (call.values(), ("call_tool", call), ("search_tools", {"query": "order"})):
        assert episode.talk(tool, json.dumps(arguments)).failure == "unknown_tool"
    rollout = stored(episode.finish())
    again = Playback(rollout, shop_suite()).replay()
    assert (again.calls, again.messages, again.diff) == (rollout.calls, rollout.messages, [])


def test_a_broken_call_costs_the_same_through_call_tool():
    def after(suite, tool):
        episode = suite.start("cancel")
        episode.call(tool, '{"name": ')
        return totals(play(episode, Scripted(rate=0)))

    assert after(SEARCHING, "call_tool") == pytest.approx(after(shop_suite(), "find_customer"))


def test_check_finds_the_same_with_a_search():
    plain, searching = (callgym.check(shop_suite(CANCEL), rewards="gated", tool_search=each) for each in (False, True))
    assert searching.tried == plain.tried and searching.findings == plain.findings


def rows(tmp_path, stage, **options):
    export(SEARCHING, tmp_path / stage, stage=stage, layout="openai", **options)
    return [json.loads(line) for line in (tmp_path / stage).read_text().splitlines()]


def test_exported_pairs_call_only_the_tools_of_their_prompt(tmp_path):
    pairs = rows(tmp_path, "dpo", pairs_per_task=4)
    sides = [pair[side][0] for pair in pairs for side in ("preferred_output", "non_preferred_output")]
    called = {call["function"]["name"] for side in sides for call in side.get("tool_calls", ())}
    assert len(pairs) == 8 and "call_tool" in called and called <= {"call_tool", "request_approval", "final_report"}


@pytest.mark.filterwarnings("ignore:The component")
def test_a_transcript_of_exported_rows_is_scored_by_the_calls_that_were_meant(tmp_path):
    row, right = rows(tmp_path, "grpo")[0], rows(tmp_path, "sft")[0]["messages"]
    reward = TranscriptReward({"components": {"outcome": 1, "schema": 1}}, success="reference")
    wrong = json.loads(json.dumps(right).replace("ord_101", "ord_103"))
    assert [reward.measure(row["messages"], each[2:], row).total for each in (right, wrong)] == pytest.approx([2, 1])


def test_rollouts_are_not_exported_under_another_budget(tmp_path):
    with pytest.raises(CallgymError, match="played with no budget"):
        rows(tmp_path, "sft", rollouts=callgym.run(shop_suite()))
