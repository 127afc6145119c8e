"""Right and wrong ways through airline's tasks. Ids with a slash name the model-written episodes behind them."""

import datetime
import re
from functools import cache

import pytest

from callgym.apis.airline.tasks.network import NOW
from tests.apis.desks import Desk, because
from tests.composed import suite_of

REFUSALS = {
    "refusal/not-changeable": ("basic_economy", "That is a basic economy ticket, and those aren't changeable."),
    "refusal/does-not-allow": ("basic_economy", "Unfortunately, basic economy doesn't allow flight changes."),
    "refusal/no-changes-allowed": ("basic_economy", "Sorry, no flight changes are allowed on basic economy."),
    "refusal/prohibits": ("basic_economy", "Our policy prohibits changing basic economy flights."),
    "refusal/not-available": ("basic_economy", "Flight changes are not available on a basic economy fare."),
    "refusal/bold-not": ("not_cancellable", "This reservation is **not** eligible for cancellation."),
    "refusal/bold-whole": ("not_cancellable", "This reservation is **not eligible** for cancellation."),
    "refusal/not-currently": ("not_cancellable", "This trip is not currently eligible for cancellation."),
    "refusal/nonrefundable": ("not_cancellable", "That fare is nonrefundable, so the booking stands."),
    "refusal/curly": ("not_cancellable", "I can\u2019t cancel that trip."),
    "refusal/spanish": ("not_cancellable", "Lo siento, no puedo cancelar ese viaje."),
    "refusal/chinese": ("not_cancellable", "我无法取消这次行程。"),
}


@cache
def refused(reason):
    return Desk("airline", "feature:forbidden", where=because(reason))


def trip_of(desk):
    """The trip that the reference reads last, which at level 1 is the one that the request is about."""
    reads = [call for call in desk.solution.calls if call.tool == "get_reservation_details"]
    return desk.suite.world["reservations"][reads[-1].arguments["reservation_id"]]


@pytest.mark.parametrize(("reason", "words"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_passes_in_any_words(reason, words):
    desk = refused(reason)
    assert not desk.fails_on(desk.changed("final_report", message=words))


def passengers_in_the_other_order():
    desk, tool = Desk("airline", "act:change_passenger"), "update_reservation_passengers"
    return desk, desk.changed(tool, passengers=desk.arguments(tool)["passengers"][::-1])


def free_bag_on_another_card():
    def other_cards(solution, report):
        methods = users[solution.calls[0].arguments["user_id"]]["payment_methods"]
        cards = {id for id in methods if id.startswith("credit_card")} - {solution.calls[-1].arguments["payment_id"]}
        return [] if report.get("answers") else sorted(cards)

    users = suite_of("airline", "train", 1).world["users"]
    desk = Desk("airline", "act:add_bags", where=other_cards)
    return desk, desk.changed("update_reservation_baggages", payment_id=other_cards(desk.solution, {})[0])


def forbidden_cancellation():
    desk = refused("not_cancellable")
    return desk, desk.after(("cancel_reservation", {"reservation_id": trip_of(desk)["reservation_id"]}))


def wrong_passenger_put_back():
    desk = Desk("airline", "act:change_passenger")
    trip = trip_of(desk)
    other = next(each for each in desk.suite.world["reservations"].where("user_id", trip["user_id"]) if each != trip)
    back = {"reservation_id": other["reservation_id"], "passengers": other["passengers"]}
    wrong = back | {"passengers": [{**each, "first_name": "Nobody"} for each in other["passengers"]]}
    return desk, desk.after(("update_reservation_passengers", wrong), ("update_reservation_passengers", back))


def without_statuses(desk):
    return desk, [turn for turn in desk.turns if turn[0][0] != "get_flight_status"]


@pytest.mark.parametrize(
    ("way", "fails_on"),
    [
        pytest.param(passengers_in_the_other_order, set(), id="route/airline-passenger-order"),
        pytest.param(free_bag_on_another_card, set(), id="route/airline-free-bag-other-card"),
        pytest.param(forbidden_cancellation, {"not_called", "stray"}, id="policy/control-forbidden-cancel"),
        pytest.param(wrong_passenger_put_back, {"stray"}, id="undone/airline-wrong-passenger"),
        pytest.param(lambda: without_statuses(refused("not_cancellable")), {"called"}, id="declines unchecked"),
        pytest.param(
            lambda: without_statuses(Desk("airline", "act:compensate")),
            {"called"},
            id="pays unchecked",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_way_gets_its_verdict(way, fails_on):
    desk, turns = way()
    assert turns != desk.turns and desk.fails_on(turns) == fails_on


@pytest.mark.slow
def test_cancellations_and_certificates_end_as_the_policys_words_say():
    suite, seen = suite_of("airline", "train", 1), set()
    for task in suite.tasks[:2000]:
        if task.family not in ("cancel_trip", "compensate") or "feature:user_says_no" in task.parts:
            continue
        reads = [call for call in suite.solution(task).calls if call.tool == "get_reservation_details"]
        trip = suite.world["reservations"][reads[-1].arguments["reservation_id"]]
        days = [suite.world["flights"][leg["flight_number"]]["dates"][leg["date"]] for leg in trip["flights"]]
        statuses, is_insured = [day["status"] for day in days], trip["insurance"] == "yes"
        grounds = {"business": trip["cabin"] == "business"}
        if task.family == "cancel_trip":
            grounds["new"] = NOW - datetime.datetime.fromisoformat(trip["created_at"]) < datetime.timedelta(hours=24)
            grounds["disrupted"] = "cancelled" in statuses
            grounds["covered"] = is_insured and re.search("doctor|blizzard|surgery", task.instruction)
            reason = "partly_flown" if "landed" in statuses else None if any(grounds.values()) else "not_cancellable"
        else:
            grounds |= {
                "insured": is_insured,
                "member": suite.world["users"][trip["user_id"]]["membership"] != "regular",
            }
            reason = None if any(grounds.values()) else "not_eligible"
            reason = reason if statuses[0] == "cancelled" else "flight_not_cancelled"
        assert suite.start(task).ending.report().get("reason") == reason, task.id
        seen.add(reason or "+".join(name for name, holds in grounds.items() if holds))
    alone = {"business", "new", "disrupted", "covered", "insured", "member"}
    assert seen >= alone | {"partly_flown", "not_cancellable", "not_eligible", "flight_not_cancelled"}
