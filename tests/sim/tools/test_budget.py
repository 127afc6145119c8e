from dataclasses import replace

import pytest

import callgym
from callgym import Called, CallgymError, Do, NotCalled, Service, Suite, Task
from callgym.runner import Scripted
from callgym.sim.tools.tokens import tokens_of
from callgym.tasks.catalogue import GENERATED
from tests.shop import CANCEL, ONBOARD, shop, shop_suite

TALK = ["request_approval", "final_report"]
ADD = Task("add", "Add cy@example.com.", reference=[Do("create_customer", {"email": "cy@example.com"})])


def names(episode):
    return [tool["function"]["name"] for tool in episode.tools]


def offered(task, **budget):
    return names(shop_suite(task).with_tools(**budget).start(task))


def test_a_task_keeps_its_tools_and_look_alikes_fill_the_rest_in_the_suites_order():
    assert offered(CANCEL, max_tools=5) == ["find_customer", "list_orders", "cancel_order", *TALK]
    two = offered(ADD, max_tools=2)
    assert two in (["find_customer", "create_customer"], ["create_customer", "delete_customer"])
    assert offered(ADD, max_tools=100) == list(shop.operations)


@pytest.mark.parametrize(
    "more",
    [
        {"goal": [NotCalled("cancel_order")]},
        {"goal": [Called(("create_customer", "cancel_order"))]},
        {"needed_tools": ["cancel_order"]},
    ],
)
def test_it_keeps_the_tools_of_checks_and_those_it_names(more):
    assert offered(replace(ADD, **more), max_tools=2) == ["create_customer", "cancel_order"]


def test_it_keeps_the_tool_of_a_proposal():
    task = replace(ADD, reference=[*ADD.reference, callgym.Propose("cancel_order", {"order_id": "ord_101"}, "No.")])
    task = replace(task, instruction="Add cy@example.com, and ask me about ord_101.")
    assert offered(task, max_tools=4) == ["create_customer", "cancel_order", *TALK]


def test_where_the_reference_does_not_show_what_is_needed_more_is_kept():
    guessed = Task("delete", "Delete bo@example.com.", reference=[Do("delete_customer", {"customer_id": "cus_bo"})])
    assert offered(guessed, max_tools=3) == ["find_customer", "list_orders", "delete_customer"]
    assert offered(replace(ADD, user="model"), max_tools=3) == ["find_customer", "list_orders", "create_customer"]
    with pytest.raises(CallgymError, match=r"`max_tools=6`.*no reference"):
        offered(Task("free", "Do something."), max_tools=5)


def test_a_look_up_that_the_reference_skips_after_its_first_is_kept_too():
    find, orders = Do("find_customer", {"email": "bo@example.com"}), Do("list_orders", {"customer_id": "cus_bo"})
    cancel = Do("cancel_order", {"order_id": "ord_103"})
    skipping = Task("cancel", "Cancel the order of bo@example.com.", reference=[find, cancel])
    with pytest.raises(CallgymError, match=r"`max_tools=3`.*every tool that reads"):
        offered(skipping, max_tools=2)
    shown = replace(skipping, instruction="Cancel the order of cus_bo.", reference=[orders, cancel])
    assert offered(shown, max_tools=2) == ["list_orders", "cancel_order"]


def test_an_authors_list_of_tools_is_never_widened():
    task = replace(ADD, tools=["subscribe", "create_customer"])
    assert offered(task, max_tools=5) == ["create_customer", "subscribe"]
    episode = shop_suite(task).with_tools(tool_search=True).start(task)
    assert "delete_customer" not in episode.call("search_tools", {"query": "delete_customer"}).text
    assert episode.call("delete_customer", {"customer_id": "cus_bo"}).failure == "unknown_tool"


@pytest.mark.parametrize("budget", [{"max_tools": 5}, {"tool_search": True}])
def test_needed_tools_do_not_widen_a_list_and_barred_tools_widen_it_to_all_others(budget):
    def callable_in(**more):
        task = replace(ADD, tools=["create_customer"], **more)
        episode = shop_suite(task).with_tools(**budget).start(task)
        shown = episode.call("search_tools", {"query": "delete_customer"}).text if episode.toolset.index else ""
        assert "delete_customer" not in shown
        return {*episode.toolset.offer.operations}

    assert callable_in(needed_tools=["find_customer"]) == {"create_customer", "find_customer"}
    assert callable_in(barred_tools=["delete_customer"]) == {*shop.operations} - {"delete_customer"}


@pytest.mark.parametrize("goal", [[Called("find_customer"), callgym.Refused()], [Called("find_customer")]])
def test_the_list_never_shows_a_request_to_be_declined_by_lacking_its_tool(goal):
    look_up = Do("find_customer", {"email": "bo@example.com"})
    task = Task("decline", "Delete bo@example.com.", reference=[look_up], goal=goal)
    for search in (False, True):
        with pytest.raises(CallgymError, match=r"keeps every tool that writes.*`needed_tools`"):
            offered(task, max_tools=4, tool_search=search)
    assert "search_tools" in offered(task, tool_search=True)
    for named in ({"needed_tools": ["delete_customer"]}, {"goal": [*goal, NotCalled(("delete_customer",))]}):
        assert "delete_customer" in offered(replace(task, **named), max_tools=4)
    assert offered(replace(task, goal=[callgym.Answer("orders", 0)]), max_tools=3) == ["find_customer", *TALK]


@pytest.mark.slow
@pytest.mark.parametrize("budget", [{"max_tools": 30}, {"tool_search": True}])
def test_a_specs_task_gets_no_rival_and_no_tool_that_failed_its_trial(data, budget):
    suite = callgym.load(data / "own-api/twilio.json.gz", size=15, **budget)
    composer, rivals = suite._definition.composer, 0
    for task in suite.tasks:
        added = {*suite.start(task).toolset.offer.operations} - {*task.needed_tools}
        own = {rival for name in task.needed_tools for rival in composer.rivals.get(name, ())}
        assert added and added <= {*composer.distractors} - own
        rivals += len(own)
    assert rivals


def test_the_least_budget_that_an_error_names_is_just_enough():
    suite = shop_suite()
    least = sum(map(tokens_of, suite.with_tools(max_tools=5).start("cancel").toolset.operations.values()))
    with pytest.raises(
        CallgymError, match=f"2 of the 2 tasks.*`max_tools=5` and `max_tool_tokens={least}`. Task cancel"
    ):
        callgym.run(suite.with_tools(max_tools=1, max_tool_tokens=1))
    with pytest.raises(CallgymError, match=f"Task cancel: .*`max_tool_tokens={least}`"):
        suite.with_tools(max_tool_tokens=least - 1).start("cancel")
    rollouts = callgym.run(suite.with_tools(max_tool_tokens=least), Scripted(rate=0))
    assert [rollout.success for rollout in rollouts] == [True, True]


def test_beside_a_limit_only_a_task_that_does_not_fit_searches():
    assert offered(CANCEL, max_tools=4, tool_search=True) == ["search_tools", "call_tool", *TALK]
    assert {"create_customer", "subscribe"} < set(offered(ONBOARD, max_tools=4, tool_search=True))
    with pytest.raises(CallgymError, match=r"Even with a search.*`max_tools=4`"):
        offered(CANCEL, max_tools=3, tool_search=True)


@pytest.mark.parametrize("budget", [{}, {"max_tools": 1}, {"max_tool_tokens": 1}, {"tool_search": True}])
def test_a_sandbox_offers_every_tool(budget):
    episode = shop_suite().with_tools(**budget).start()
    assert names(episode) == list(shop.operations) and not episode.finish().tool_budget


@pytest.mark.parametrize(
    "budget", [{"max_tools": 0}, {"max_tools": True}, {"max_tool_tokens": "9"}, {"tool_search": 1}]
)
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(CallgymError, match=f"`{next(iter(budget))}=`"):
        callgym.load("retail", **budget)


def test_text_outside_ascii_counts_by_the_byte():
    service = Service("texts")
    for name, text in (("a", ""), ("b", "取消订单")):
        service.read(lambda world: None, name=name, description=f"x {text}")
    short, long = map(tokens_of, Suite("texts", service).operations.values())
    assert long - short >= 12


@pytest.mark.slow
@pytest.mark.parametrize("name", GENERATED)
def test_every_composed_task_keeps_its_tools_within_the_budget_and_can_be_done(name):
    suite = callgym.load(name, size=15, max_tools=36, max_tool_tokens=9000)
    for task, rollout in zip(suite.tasks, callgym.run(suite, Scripted(rate=0)), strict=True):
        tools = suite.start(task).toolset.operations
        assert rollout.success and {step.tool for step in task.reference if isinstance(step, Do)} <= {
            *task.needed_tools
        }
        assert {*task.needed_tools} <= {*tools} and len(tools) <= 36 and sum(map(tokens_of, tools.values())) <= 9000
