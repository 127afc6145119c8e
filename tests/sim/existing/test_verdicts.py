"""Right episodes pass and wrong ones fail, whether the wrapped state is copied or reset."""

import copy
import functools
import multiprocessing
import sys
import threading
import uuid
import warnings

import pytest

import callgym
from callgym import Answer, CallgymError, Do, LikeReference, Suite, Task
from tests.sim.existing import shop


@pytest.fixture(params=["state", "reset"])
def passes(request):
    """Whether each attempt passes. A call is a tool's arguments, or a pair of another tool and its arguments."""

    def judge(tool, state, reference, *attempts, goal=(), **options):
        def named(calls):
            pairs = [call if isinstance(call, tuple) else (tool, call) for call in calls]
            return [(function.__name__, arguments) for function, arguments in pairs]

        tools = {each.__name__: each for each in [tool, *(call[0] for call in reference if isinstance(call, tuple))]}
        if request.param == "state":
            service = callgym.wrap("own", tools, state=state, **options)
        else:
            live = {}
            tools = {name: functools.partial(each, live) for name, each in tools.items()}
            hooks = {"reset": lambda: live.update(copy.deepcopy(state)), "snapshot": lambda: live}
            service = callgym.wrap("own", tools, **hooks, **options)
        steps = [Do(*call) for call in named(reference)]
        suite, found = Suite("own", service, [Task("t", "Do it.", reference=steps, goal=[LikeReference(), *goal])]), []
        for attempt in attempts:
            episode = suite.start("t")
            for call in named(attempt):
                episode.call(*call)
            found.append(episode.finish(report={"outcome": "done", "answers": {"id": 2}} if goal else None).success)
        return found

    return judge


def add(data, text: str):
    data["todos"].append({"id": len(data["todos"]) + 1, "text": text})
    return data["todos"][-1]


def pin(data, id: int):
    data["pinned"] = id


TODOS = {"todos": [{"id": 1, "text": "milk"}], "pinned": None}
TEA, JAM = {"text": "tea"}, {"text": "jam"}


def test_records_with_small_whole_numbers_as_ids_may_be_made_in_any_order(passes):
    attempts = [JAM, TEA], [TEA, TEA], [JAM], [JAM, TEA, TEA]
    assert passes(add, TODOS, [TEA, JAM], *attempts) == [True, False, False, False]
    assert passes(add, TODOS, [TEA, JAM], [JAM, TEA], new_ids=[]) == [False]


def test_a_number_that_a_record_or_an_answer_points_at_is_not_renamed(passes):
    reference = [TEA, JAM, (pin, {"id": 2})]
    assert passes(add, TODOS, reference, reference, [JAM, TEA, reference[2]]) == [True, False]
    assert passes(add, TODOS, [TEA, JAM], [TEA, JAM], [JAM, TEA], goal=[Answer("id", 2)]) == [True, False]


def test_a_list_of_new_ids_has_an_order_only_if_the_reference_gives_it_one(passes):
    def order(data, text: str):
        data["orders"][id := f"o_{len(data['orders']) + 1}"] = {"text": text}
        data["users"]["ann"]["orders"].append(id)

    def favour(data, id: str):
        (ids := data["users"]["ann"]["orders"]).append(ids.pop(ids.index(id)))

    def queue(data, id: str):
        data["users"]["ann"]["queue"].append(id)

    state = {"orders": {"o_1": {}}, "users": {"ann": {"orders": ["o_1"], "queue": []}}}
    assert passes(order, state, [TEA, JAM], [JAM, TEA], [TEA, TEA]) == [True, False]
    for reference in ([(favour, {"id": "o_2"})], [(queue, {"id": "o_2"}), (queue, {"id": "o_3"})]):
        right, wrong = [TEA, JAM, *reference], [JAM, TEA, *reference]
        assert passes(order, state, right, right, wrong) == [True, False]


def test_the_places_of_a_list_are_not_serial_numbers(passes):
    def queue(data, text: str):
        data["queue"].append({"text": text})

    assert passes(queue, {"queue": []}, [TEA, JAM], [JAM, TEA]) == [False]
    assert passes(queue, {"queue": []}, [TEA, JAM], [JAM, TEA], [JAM, JAM], new_ids="queue") == [True, False]


@pytest.mark.parametrize("taken", [[], ["slot_1"]])
@pytest.mark.parametrize("prefix", ["slot_", ""])
def test_an_id_that_only_happens_to_be_the_next_stands_for_no_other(passes, taken, prefix):
    def reserve(data, name: str, time: str):
        data["slots"][f"{prefix}{['noon', 'dusk'].index(time) + len(taken) + 1}"] = {"name": name}

    state = {"slots": {id.replace("slot_", prefix): {"name": "Bo"} for id in taken}}
    noon, dusk = ([{"name": "Ann", "time": time}] for time in ("noon", "dusk"))
    assert passes(reserve, state, noon, noon, dusk) == passes(reserve, state, dusk, dusk, noon) == [True, False]


@pytest.mark.parametrize("end", [lambda: 2, uuid.uuid4])
def test_an_id_stands_only_for_one_of_its_own_series(passes, end):
    def file(data, title: str, kind: str):
        data["issues"][f"{kind[0].upper()}-{end()}"] = {"title": title}

    bug, feature = ([{"title": "Slow", "kind": kind}] for kind in ("bug", "feature"))
    assert passes(file, {"issues": {"B-1": {}, "F-1": {}}}, bug, bug, feature) == [True, False]


def test_a_quantity_or_another_id_that_looks_like_a_new_id_does_not_fix_it(passes):
    def order(data, item: str, count: int):
        data["orders"][f"o_{len(data['orders']) + 1}"] = {"item": item, "count": count}

    lamps, desks = {"item": "lamp", "count": 2}, {"item": "desk", "count": 2}
    assert passes(order, {"orders": {"o_1": {"memo": "promo_2, o_30"}}}, [lamps, desks], [desks, lamps]) == [True]


@pytest.mark.parametrize("text", ["Paid {amount}, receipt {new}", "https://pay.example/{new}?sum={amount}", "/{old}"])
def test_the_rest_of_a_text_with_a_uuid_counts(passes, text):
    def pay(data, amount: int):
        data["log"].append(text.format(amount=amount, new=uuid.uuid4(), old=list(data["plans"])[amount]))

    state = {"log": [], "plans": {str(uuid.uuid4()): {} for _ in range(2)}}
    assert passes(pay, state, [{"amount": 0}], [{"amount": 0}], [{"amount": 1}]) == [True, False]


def test_a_set_has_no_order(passes):
    def tag(data, number: int):
        data["tags"].add(number)

    # These collide in a small set, which so lists them as they came.
    both = [{"number": 0}, {"number": 8}]
    assert passes(tag, {"tags": set()}, both, both[::-1]) == [True]


@pytest.mark.parametrize(
    ("name", "is_seen"),
    [("last_user_id", True), ("_like_counter", True), ("order_counter", False), ("_next_order", False)],
)
def test_only_a_source_of_ids_is_hidden_from_goals(name, is_seen):
    def choose(data, number: int):
        data[name] = number

    episode = Suite("own", callgym.wrap("own", [choose], state={"orders": {}, "users": {}, name: 0})).start()
    episode.call("choose", {"number": 5})
    assert bool(episode.diff()) is is_seen


def test_check_says_when_a_log_makes_the_order_of_two_writes_count():
    def water(data, plant: str):
        data["plants"][plant] += 1
        data["log"].append(plant)

    def codes(**options):
        service = callgym.wrap("own", [water], state={"plants": {"fern": 0, "palm": 0}, "log": []}, **options)
        task = Task(
            "t", "Water the fern and the palm.", reference=[Do("water", {"plant": x}) for x in ("fern", "palm")]
        )
        return [finding.code for finding in callgym.check(Suite("own", service, [task])).findings]

    assert codes() == ["order_sensitive"] and codes(new_ids="log") == []


class Store:
    def __init__(self):
        self.items = []


@pytest.mark.parametrize("form", ["state", "global_state"])
def test_a_tool_that_gets_round_its_copy_is_refused(form):
    store = Store()
    tool = (lambda data: store.items.append(1)) if form == "state" else (lambda: store.items.append(1))
    service = callgym.wrap("own", {"put": tool}, **{form: {"store": store}})
    with pytest.raises(CallgymError, match="put changes the state that wrap was given"):
        Suite("own", service, [Task("t", "Put.", reference=[Do("put", {})])]).solution("t")


def test_a_lock_is_no_obstacle_and_a_read_may_fill_a_cache():
    class Guarded:
        def __init__(self):
            self._lock, self._cache = threading.RLock(), {}

        def look(self, key: str):
            with self._lock:
                return self._cache.setdefault(key, len(self._cache))

    episode = Suite("own", callgym.wrap("own", Guarded(), writes=[], bookkeeping="cache")).start()
    with warnings.catch_warnings(action="error"):
        assert [episode.call("look", {"key": key}).body for key in "aba"] == [0, 1, 0] and not episode.diff()


@pytest.mark.skipif(sys.platform != "linux", reason="Needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_async_tools_work_in_a_forked_process():
    def note():
        assert shop.suite.start().call("note", {"order_id": "ord_1", "text": "x"}).ok

    note()
    (child := multiprocessing.get_context("fork").Process(target=note)).start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
