"""Wrapped code whose state can be copied."""

import datetime
import enum
import io
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pydantic
import pytest

import callgym
from callgym import Added, CallgymError, Changed, Composer, Do, Kind, Parts, Suite, Task, World
from callgym.runner import Scripted
from callgym.sim.existing.json_form import result_form
from callgym.trainers.stepping import require_own_state
from tests.sim.existing import shop
from tests.sim.existing.shop import Shop, suite
from tests.sim.existing.workers import successes_in_workers

EXACT = Scripted(rate=0)
SHOP = f"{shop.__file__}:"


def sandbox(*arguments, **options):
    return Suite("own", callgym.wrap("own", *arguments, **options))


def play(suite, task, *calls):
    episode = suite.start(task)
    for tool, arguments in calls:
        episode.call(tool, arguments)
    return episode.finish()


def changes(episode):
    return {(change.collection.partition(".")[2], change.id): change.after for change in episode.diff()}


def test_an_objects_public_methods_are_the_tools_of_an_ordinary_service():
    assert list(suite.operations) == ["get_order", "find_orders", "days_left", "place_order", "tag", "note", "draw"]
    assert list(suite.operations["tag"].signature.parameters["properties"]) == ["order_id", "tag"]
    assert not suite.wrapped and require_own_state(suite, "verl") is None
    episode = suite.start()
    assert episode.call("place_order", {"item": "desk"}).text == (
        '{"id":"ord_2","item":"desk","price":"10.50","due":"2026-02-01","tags":[]}'
    )
    assert changes(episode) == {
        ("orders", "ord_2"): {"id": "ord_2", "item": "desk", "price": 10.5, "due": "2026-02-01", "tags": []},
        ("stock", "desk"): {"value": 1},
        ("values", "takings"): {"value": 21},
    }


def draw_call(dice):
    order = {"order_id": f"ord_{dice.randint(1, 4)}"}
    return dice.choice(
        [
            *((tool, order) for tool in ("get_order", "days_left")),
            ("place_order", {"item": dice.choice(["lamp", "desk"])}),
            ("tag", {**order, "tag": dice.choice("abcdef")}),
            ("draw", {}),
        ]
    )


def last_result(calls):
    """What the last call gives on a plain object, to which only the calls that succeed are made."""
    plain, worked = Shop(), []
    for tool, arguments in calls:
        try:
            result = result_form(getattr(plain, tool)(**arguments))
            worked.append((tool, arguments))
        except (ValueError, KeyError):
            result, plain = None, Shop()
            for tool, arguments in worked:
                getattr(plain, tool)(**arguments)
    return result


def test_forks_on_threads_each_behave_as_an_object_of_their_own():
    def explore(seed):
        dice, branches = random.Random(seed), [(suite.start(max_turns=999), [])]
        for _ in range(40):
            episode, calls = dice.choice(branches)
            if dice.random() < 0.3:
                branches.append((episode.fork(), calls.copy()))
            calls.append(draw_call(dice))
            result = episode.call(*calls[-1])
            assert (result.body if result.ok else None) == last_result(calls)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(explore, range(4)))


def test_a_failed_call_and_a_fault_leave_nothing_behind_not_even_in_a_counter():
    episode = suite.start(faults=[{"kind": "outage", "call": 2}])
    assert episode.call("place_order", {"item": "sofa"}).text == "Error: No sofa is left."
    assert episode.call("place_order", {"item": "lamp"}).fault and not episode.diff()
    assert episode.call("place_order", {"item": "lamp"}).body["id"] == "ord_2"


@pytest.mark.parametrize(("noted", "success"), [("ord_3", True), ("ord_2", False)])
def test_new_ids_match_up_to_renaming(noted, success):
    orders = [("place_order", {"item": item}) for item in ("desk", "lamp")]
    assert play(suite, "both", *orders, ("note", {"order_id": noted, "text": "fragile"})).success is success


def book(data, row: int):
    data["seats"][f"seat_{row}"] = {"taken": True}


def register(data, name: str):
    data["seats"][name.lower().replace(" ", "-")] = {"taken": True}


def block(data, email: str):
    data["blocked"][next(id for id, user in data["users"].items() if user["email"] == email)] = True


def seat(data, email: str):
    data["blocked"][f"seat_{[user['email'] for user in data['users'].values()].index(email) + 1}"] = True


def remind(data, days: int):
    data["blocked"][str(datetime.date(2026, 1, 15) + datetime.timedelta(days))] = True


@pytest.mark.parametrize(
    ("tool", "right", "wrong"),
    [
        ("book", {"row": 2}, {"row": 3}),
        ("register", {"name": "Room 1"}, {"name": "Room 2"}),
        ("block", {"email": "a@x"}, {"email": "b@x"}),
        ("seat", {"email": "a@x"}, {"email": "b@x"}),
        ("remind", {"days": 1}, {"days": 2}),
    ],
)
@pytest.mark.parametrize("ids", [("user_1", "user_2"), [str(uuid.UUID(int=n, version=4)) for n in (1, 2)], "12"])
def test_an_id_that_follows_from_the_agents_choice_is_not_renamed(tool, right, wrong, ids):
    users = {id: {"email": email} for id, email in zip(ids, ("a@x", "b@x"), strict=True)}
    state = {"seats": {"seat_1": {"taken": True}}, "users": users, "blocked": {}}
    service = callgym.wrap("own", [book, register, block, seat, remind], state=state)
    own = Suite("own", service, [Task("t", "Do it.", reference=[Do(tool, right)])])
    assert [play(own, "t", (tool, each)).success for each in (right, wrong)] == [True, False]


@pytest.mark.parametrize("form", ["state", "reset"])
@pytest.mark.parametrize(
    "clock", [time.time, time.time_ns, datetime.datetime.now, lambda: str(datetime.datetime.now(datetime.UTC))]
)
def test_uuids_and_the_wall_clock_do_not_fail_a_right_rollout(clock, form):
    state = {"tickets": {}}

    def open_ticket(data, title: str):
        data["tickets"][id := f"t-{uuid.uuid4()}"] = {"title": title, "at": clock(), "key": uuid.uuid4().hex}
        return id

    if form == "state":
        service = callgym.wrap("own", [open_ticket], state=state)
    else:

        def live(title: str):
            return open_ticket(state, title)

        service = callgym.wrap(
            "own", {"open_ticket": live}, reset=lambda: state.update(tickets={}), snapshot=lambda: state
        )
    own = Suite("own", service, [Task("t", "Open two.", reference=[Do("open_ticket", {"title": x}) for x in "ab"])])
    right, wrong = (play(own, "t", *(("open_ticket", {"title": x}) for x in titles)) for titles in ("ba", "ac"))
    assert (right.success, wrong.success) == (True, False)
    assert [change.after["at"] for call in right.calls for change in call.changes] == ["<now>"] * 2


@pytest.mark.parametrize("form", ["state", "reset"])
def test_a_state_that_was_stamped_just_before_the_reference_ran(form, monkeypatch):
    clock = [1_800_000_000]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    state = {"tickets": {"a": {"open": True, "made": clock[0], "edited": clock[0]}}}

    def close(data=state):
        data["tickets"]["a"] |= {"open": False, "edited": time.time()}

    def reset():
        state["tickets"]["a"] |= {"open": True, "edited": time.time()}

    options = {"state": state} if form == "state" else {"reset": reset, "snapshot": lambda: state}
    service = callgym.wrap("own", {"close": close if form == "state" else lambda: close()}, **options)
    own = Suite("own", service, [Task("t", "Close it.", reference=[Do("close", {})])])
    own.solution("t")
    clock[0] += 60
    episode = own.start("t")
    clock[0] += 60
    episode.call("close")
    assert episode.finish().success


def test_the_order_of_a_list_counts():
    def move_up(data, id: str):
        data["songs"].sort(key=lambda song: song["id"] != id)

    def queue(data, id: str):
        data["queue"].append(id)

    def passes(reference, calls, **options):
        state = {"songs": [{"id": id} for id in "abc"], "queue": []}
        task = Task("t", "Do it.", reference=[Do(tool, {"id": id}) for tool, id in reference])
        own = Suite("own", callgym.wrap("own", [move_up, queue], state=state, **options), [task])
        return play(own, "t", *((tool, {"id": id}) for tool, id in calls)).success

    up = [("move_up", "c")]
    assert [passes(up, calls) for calls in (up, [], [("move_up", "b")])] == [True, False, False]
    two = [("queue", "a"), ("queue", "b")]
    assert [passes(two, two), passes(two, two[::-1]), passes(two, two[::-1], new_ids="queue")] == [True, False, True]


def test_what_cannot_be_told_by_its_look_is_named_in_options():
    def open_ticket(data, title: str):
        data["tickets"][f"{random.getrandbits(64):x}z"] = {"title": title, "due": time.time() + 999}
        data["log"].append(random.random())

    def passes(**options):
        service = callgym.wrap("own", [open_ticket], state={"tickets": {}, "log": []}, **options)
        own = Suite("own", service, [Task("t", "Open it.", reference=[Do("open_ticket", {"title": "a"})])])
        return play(own, "t", ("open_ticket", {"title": "a"})).success

    assert passes(new_ids=["tickets"], bookkeeping=["tickets.due", "log"])
    assert not passes(new_ids=["tickets"], bookkeeping="log") and not passes(bookkeeping=["due", "log"])


def test_records_of_a_suite_and_of_a_task_become_objects_of_the_right_types():
    given = {"id": "ord_7", "item": "rug", "price": 3.1, "due": "2026-01-18"}
    records = {"orders": [given], "values": {"takings": {"value": 0.1}}, "stock": {"rug": {"value": 1}}}
    goal = Changed("orders", "ord_7", {"tags": ["rush"]})
    for own in (
        Suite("shop", shop.service, [Task("t", "Tag it.", goal=goal, records=records)]),
        Suite("shop", shop.service, [Task("t", "Tag it.", goal=goal)], records=records),
    ):
        episode = own.start("t")
        assert [episode.call("days_left", {"order_id": id}).body for id in ("ord_7", "ord_1")] == [3, 5]
        episode.call("tag", {"order_id": "ord_7", "tag": "rush"})
        later = episode.fork()
        assert episode.finish().success and later.call("place_order", {"item": "rug"}).ok
        assert changes(later)["values", "takings"] == {"value": 10.6}
    assert not suite.start().call("get_order", {"order_id": "ord_7"}).ok


def test_a_name_that_two_services_have_is_refused():
    other = callgym.wrap("other", [book], state={"orders": {}})
    with pytest.raises(CallgymError, match="no single collection 'orders'"):
        Suite("both", [other, shop.service], records={"orders": [{"id": "a"}]})


def test_a_record_that_does_not_fit_is_named():
    task = Task("t", "Look.", reference=[Do("draw", {})], records={"orders": [{"id": "ord_7", "item": "rug"}]})
    with pytest.raises(CallgymError, match=r"Task t: Record 'ord_7' does not fit shop\.orders.*price"):
        Suite("shop", shop.service, [task]).solution("t")


def test_a_history_of_calls_makes_a_starting_world_with_its_private_state():
    episode = suite.start()
    episode.call("place_order", {"item": "lamp"})
    episode.call("draw")
    episode.world["orders"].remove("ord_1")
    later = Suite("shop", shop.service, records=episode.world.records()).start()
    assert later.call("draw").body == episode.call("draw").body != suite.start().call("draw").body
    assert later.call("place_order", {"item": "lamp"}).body["id"] == "ord_3"
    assert not later.call("get_order", {"order_id": "ord_1"}).ok


class Status(enum.Enum):
    OPEN, PAID = "open", "paid"


def test_a_pydantic_state_with_local_classes_and_whole_number_keys():
    class Invoice(pydantic.BaseModel):
        id: int
        amount: Decimal
        status: Status = Status.OPEN

    class Books(pydantic.BaseModel):
        invoices: dict[int, Invoice] = {}

        def pay(self, id: int):
            assert self.invoices[id].status is Status.OPEN
            self.invoices[id].status = Status.PAID
            return self.invoices[id]

    task = Task(
        "t", "Pay.", records={"invoices": [{"id": 4, "amount": 2}]}, goal=Changed("invoices", "4", {"status": "paid"})
    )
    own = Suite("own", callgym.wrap("own", Books()), [task])
    rollout = play(own, "t", ("pay", {"id": 4}))
    assert list(own.operations) == ["pay"] and rollout.success
    assert rollout.calls[0].result == '{"id":4,"amount":"2","status":"paid"}'


def test_objects_that_point_at_each_other_still_do_after_a_fork():
    class Folder:
        def __init__(self, parent):
            self.parent, self.children = parent, {}

    class Disk:
        def __init__(self):
            self.root = self._here = Folder(None)

        def enter(self, name: str):
            self._here = self._here.children.setdefault(name, Folder(self._here))

        def depth(self):
            folder, count = self.root, 0
            while folder.children:
                folder, count = next(iter(folder.children.values())), count + 1
            return count

        @staticmethod
        def add(a: int, b: int):
            return a + b

    episode = sandbox(Disk()).start()
    episode.call("enter", {"name": "a"})
    (fork := episode.fork()).call("enter", {"name": "b"})
    assert (episode.call("depth").body, fork.call("depth").body, fork.call("add", {"a": 1, "b": 2}).body) == (1, 2, 3)
    assert changes(episode)["values", "root"] == {"value": {"children": {"a": {"parent": "<Folder>", "children": {}}}}}


DEFAULT_TAGS = ["new"]


def test_no_result_argument_constant_or_class_attribute_links_two_episodes():
    class Board:
        cards = []  # noqa: RUF012

        def add(self, labels: list[str]):
            self.cards.append({"tags": DEFAULT_TAGS, "labels": labels})
            return self.cards

        def mark(self):
            for each in self.cards[0].values():
                each.append("seen")
            return self.cards

    own = sandbox(Board())
    for _ in range(2):
        episode = own.start()
        first = episode.call("add", {"labels": ["x"]})
        assert episode.call("mark").body == [{"tags": ["new", "seen"], "labels": ["x", "seen"]}]
        assert first.body == [{"tags": ["new"], "labels": ["x"]}]
    assert (DEFAULT_TAGS, Board.cards) == (["new"], [])


DB = {"cart": [], "orders": {}, "count": 0}
CART = DB["cart"]


def put_in_cart(item: str):
    CART.append(item)
    time.sleep(0.001)
    return DB["cart"]


def check_out():
    DB["count"] += 1
    DB["orders"][f"ord_{DB['count']}"] = {"items": DB["cart"]}
    DB["cart"] = []
    return DB["orders"]


def test_functions_of_a_modules_dict_get_a_copy_in_each_episode_even_on_threads():
    own = sandbox([put_in_cart, check_out], global_state=DB)

    def shop_for(item):
        episode = own.start()
        episode.call("put_in_cart", {"item": item})
        episode.fork().call("put_in_cart", {"item": "other"})
        episode.call("check_out")
        return episode.call("check_out").body

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shop_for, "abcd")) == [{"ord_1": {"items": [x]}, "ord_2": {"items": []}} for x in "abcd"]
    assert DB == {"cart": [], "orders": {}, "count": 0} and DB["cart"] is CART


def test_a_read_that_changes_the_state_is_a_write_in_the_rollout_and_is_reported():
    def look(data, id: str):
        data["pages"][id]["views"] += 1

    own = sandbox([look], state={"pages": {"home": {"views": 0}}}, writes=[])
    with pytest.warns(UserWarning, match="look changes own.pages home"):
        first, second = own.start(), own.start()
        first.call("look", {"id": "home"})
        second.call("look", {"id": "home"})
    assert first.calls[0].writes and changes(first) == changes(second) == {("pages", "home"): {"views": 1}}


def test_an_error_that_is_returned_fails_the_call_and_is_undone():
    def invoke(data, amount):
        data["balance"] -= amount
        return "Error: not enough" if data["balance"] < 0 else "ok"

    episode = sandbox({"pay": invoke}, state={"balance": 5}, failed=lambda text: text.startswith("Error")).start()
    result = episode.call("pay", {"amount": 9})
    assert (result.ok, result.text, episode.diff()) == (False, "Error: not enough", [])


def test_a_change_of_type_or_of_an_items_own_id_shows():
    def edit(data):
        data["users"]["ada"] |= {"id": 8, "admin": True}

    episode = sandbox([edit], state={"users": {"ada": {"id": 7, "admin": 1}}}).start()
    episode.call("edit")
    assert changes(episode) == {("users", "ada"): {"id_": 8, "admin": True}}


def test_buffers_and_arrays_are_data_and_generators_of_numbers_are_not():
    def use(data):
        data["page"].write("hi")
        data["grid"][0] = 1
        return int(data["dice"].integers(10**9))

    episode = sandbox(
        [use], state={"page": io.StringIO(), "grid": np.zeros(2), "dice": np.random.default_rng(1)}
    ).start()
    fork = episode.fork()
    assert episode.call("use").body == fork.call("use").body != fork.call("use").body
    assert changes(episode) == {("values", "page"): {"value": "hi"}, ("values", "grid"): {"value": [1, 0]}}


def count_up(data):
    global DEFAULT_TAGS
    DEFAULT_TAGS = []


def clear_cart(data):
    DB["cart"].clear()


def closes_over_its_state():
    own = {}
    return {"clear": lambda data: own.clear()}, {"state": own}


def closure():
    seen = []
    return lambda: seen.append(1)


@pytest.mark.parametrize(
    ("functions", "options", "message"),
    [
        ([book], {"state": {"seats": {}, "db": threading.local()}}, r"cannot be copied in 'db'.*`reset=`"),
        ([book], {"state": {"hook": closure()}}, "in 'hook'.*closes over data"),
        ([count_up], {"state": {}}, "assigns to DEFAULT_TAGS"),
        ([clear_cart], {"state": DB}, "uses DB itself.*`global_state=`"),
        (*closes_over_its_state(), "uses own itself"),
        ([put_in_cart], {"state": {}}, "must take the state as its first argument"),
        ([book], {"state": [1]}, "must be a dict or an object"),
        ([book], {}, "one of: `state=`"),
        ([book], {"state": {}, "reset": dict, "snapshot": dict}, "one of: `state=`"),
        (Shop, {}, "an instance of a class"),
        (Shop(), {"writes": ["tagg"]}, "Did you mean 'tag'"),
        (Shop(), {"new_ids": ["order"]}, "Did you mean 'orders'"),
        (Shop(), {"bookkeeping": ["order.due"]}, "Did you mean 'orders'"),
    ],
)
def test_what_cannot_work_is_refused_at_once(functions, options, message):
    with pytest.raises(CallgymError, match=message):
        callgym.wrap("own", functions, **options)


def test_a_call_that_leaves_what_cannot_be_copied_is_unscored():
    def connect(data):
        data["db"] = threading.local()

    own = Suite("own", callgym.wrap("own", [connect], state={"a": []}), [Task("t", "Add.", goal=Added("a", {}))])
    rollout = play(own, "t", ("connect", {}))
    assert rollout.success is None and "that connect leaves cannot be copied in 'db'" in rollout.error


def test_the_composer_makes_tasks_whose_references_pass():
    parts, order = Parts(), Kind("order", shop.service.collections["orders"])

    @parts.finder(order)
    def by_item(draft, found):
        draft.read("find_orders", item=found["item"])
        return f"the order for {found['item']}"

    @parts.act(order)
    def tag(draft, found):
        draft.write("tag", order_id=found["id"], tag=(word := draft.one(["rush", "hold"])))
        return f"tag {found} as {word}"

    def build_world(*_):
        more = [{"id": f"ord_{n}", "item": f"rug {n}", "price": 1, "due": "2026-03-01"} for n in range(10, 30)]
        world = World(shop.service.collections.values(), shop.service.initial_records)
        return world.starting_with({"orders": more}), {}

    composed = Composer("shop", [shop.service], parts, build_world, "Help.").load(size=6, level=[1, 2])
    assert [rollout.success for rollout in callgym.run(composed, agent=EXACT)] == [True] * 6


@pytest.mark.slow
def test_a_task_file_passes_the_check_and_runs_in_workers(tmp_path, cli):
    (file := tmp_path / "tasks.yaml").write_text(
        f"services: {SHOP}service\n"
        "records: {orders: [{id: ord_9, item: rug, price: 4, due: '2026-03-01', tags: [a, b, c, d]}]}\n"
        "tasks:\n- {id: t, instruction: Tag ord_9 as rush.,"
        " reference: [{call: tag, arguments: {order_id: ord_9, tag: rush}}]}\n"
    )
    for name in (file, f"{SHOP}suite"):
        assert callgym.check(name, contract=True).findings == []
        assert set(successes_in_workers(cli, name, tmp_path)) == {True}
