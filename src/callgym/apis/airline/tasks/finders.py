"""Ways in which a customer singles out trips, a day, a flight or a way to pay, and what they ask about a trip first."""

import datetime
from collections.abc import Callable
from typing import Any

from callgym.apis.airline.service.api import AIRPORTS, RESERVATIONS
from callgym.apis.airline.tasks.kinds import TRIP, claim_seats, is_upcoming, key, offer_for, own_trips, parts, starts
from callgym.apis.airline.tasks.network import DAYS
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named
from callgym.tasks.composer.dates import spelled
from callgym.tasks.people import payment_phrase

_LEAVES = "scheduled_departure_time_est"


def _day(date: str) -> str:
    return spelled(datetime.date.fromisoformat(date), "{month} {day}")


def _read_trips(draft: Draft, test: Callable[[Record], object], only: Record | None = None) -> list[Record]:
    """The trips that pass a test. The reads go through them all, or up to the one that must be the only match."""
    found, ids = draft.select(RESERVATIONS, test, user_id=draft.user["user_id"]), draft.user["reservations"]
    if only:
        draft.only(only, found)
    for id in ids[: ids.index(only["reservation_id"]) + 1] if only else ids:
        draft.read("get_reservation_details", reservation_id=id)
    return list(found)


@parts.finder(TRIP)
def trip_by_date(draft: Draft, trip: Record) -> str:
    _read_trips(draft, lambda each: starts(trip) in [leg["date"] for leg in each["flights"]], trip)
    day, city = _day(starts(trip)), AIRPORTS[trip["destination"]]
    return draft.say(f"my {day} trip to {city}", f"my trip that starts on {day}", f"the {city} booking for {day}")


@parts.finder(TRIP)
def trip_by_cabin_and_city(draft: Draft, trip: Record) -> str:
    cabin, city = trip["cabin"], AIRPORTS[trip["destination"]]
    _read_trips(draft, lambda each: cabin in each["cabin"] and each["destination"] == trip["destination"], trip)
    cabin = {"basic_economy": "basic economy", "business": "business class"}.get(cabin, cabin)
    return draft.say(f"my {cabin} trip to {city}", f"my {city} trip in {cabin}", f"the {cabin} booking to {city}")


@parts.finder(TRIP)
def trip_by_code(draft: Draft, trip: Record) -> str:
    code = trip["reservation_id"][:3]
    draft.only(trip, (each for each in own_trips(draft) if each["reservation_id"].startswith(code)))
    draft.read("get_reservation_details", reservation_id=trip["reservation_id"])
    return draft.say(f"my trip whose code starts with {code}", f"my {code}*** booking", f"the trip coded {code}***")


@parts.finder(TRIP, hard=True)
def trip_by_booking_time(draft: Draft, trip: Record) -> str:
    alike = _read_trips(draft, lambda each: each["destination"] == trip["destination"])
    draft.only(trip, [draft.best(alike, lambda each: each["created_at"])])
    return f"my most recently booked trip to {AIRPORTS[trip['destination']]}"


@parts.finder(TRIP, hard=True)
def trip_after_another(draft: Draft, trip: Record) -> str:
    other = draft.find(TRIP, draft.best((each for each in own_trips(draft) if starts(each) < starts(trip)), starts))
    draft.require("comes next" not in other.words)
    _read_trips(draft, lambda each: starts(other) <= starts(each) <= starts(trip))
    return f"the trip that comes next by date after {other}"


@parts.group(TRIP)
def trips_to_a_city(draft: Draft) -> tuple[list[Record], str]:
    to = draft.sample(TRIP, is_upcoming)["destination"]
    found = _read_trips(draft, lambda each: each["destination"] == to and starts(each) > DAYS[0])
    return found, f"each of my {AIRPORTS[to]} trips starting after today"


@parts.group(TRIP)
def trips_with_a_companion(draft: Draft) -> tuple[list[Record], str]:
    name, date = draft.one(draft.user["saved_passengers"])["first_name"], DAYS[draft.random.randint(1, 14)]
    found = _read_trips(draft, lambda it: starts(it) >= date and any(x["first_name"] == name for x in it["passengers"]))
    return found, f"each of my trips with {name} starting on or after {_day(date)}"


@parts.condition(TRIP)
def is_insured(draft: Draft, trip: Named) -> tuple[bool, str]:
    return trip["insurance"] == "yes", draft.say("it is insured", "it has insurance", "I took out insurance on it")


@parts.condition(TRIP)
def leaves_early(draft: Draft, trip: Named) -> tuple[bool, str]:
    draft.require(is_upcoming(draft, trip))
    limit, leaves = f"{draft.random.randint(9, 15):02}:30", offer_for(draft, trip["flights"][0])
    return leaves[_LEAVES] < limit, f"its first flight leaves before {limit}"


@parts.value("day")
def typed_day(draft: Draft, days: list[str], anchor: str, anchor_words: str) -> tuple[str, str]:
    date = draft.one(days)
    return date, f"on {draft.given(_day(date), 'the day that I have in mind')}"


@parts.value("day", hard=True)
def counted_day(draft: Draft, days: list[str], anchor: str, anchor_words: str) -> tuple[str, str]:
    date, calendar = draft.one(days), list(DAYS.values())
    gap = calendar.index(date) - calendar.index(anchor)
    return date, f"{abs(gap)} day{'s' * (abs(gap) > 1)} {'after' if gap > 0 else 'before'} {anchor_words}"


def _best(draft: Draft, journeys: list[Any], cabin: str, seats: int, wish: str) -> tuple[list[Any], int]:
    """The legs and the fare of the journey that best meets a wish, among those with enough seats."""
    claim_seats(draft, (leg for legs in journeys for leg in legs))
    roomy = [legs for legs in journeys if all(leg["available_seats"][cabin] >= seats for leg in legs)]
    score = (lambda leg: leg["prices"][cabin]) if wish == "cheapest" else lambda leg: int(leg[_LEAVES][:2])
    best = draft.best(roomy, lambda legs: sum(map(score, legs)), lowest=wish != "latest")
    return list(map(key, best)), sum(leg["prices"][cabin] for leg in best)


@parts.value("journey")
def non_stop(draft: Draft, search: dict[str, str], cabin: str, seats: int) -> tuple[Any, str]:
    journeys = [[{**each, "date": search["date"]}] for each in draft.read("search_direct_flight", **search)]
    wish = draft.one(("cheapest", "earliest", "latest"))
    what = draft.say("non-stop with room", "direct flight with enough seats", "non-stop with seats for all")
    return _best(draft, journeys, cabin, seats, wish), f"the {wish} {what}"


@parts.value("journey", hard=True)
def one_stop(draft: Draft, search: dict[str, str], cabin: str, seats: int) -> tuple[Any, str]:
    journeys = draft.read("search_onestop_flight", **search)
    return _best(draft, journeys, cabin, seats, "cheapest"), "the cheapest one-stop connection with room"


def _method(draft: Draft, *sources: str) -> Any:
    method = draft.one(each for each in draft.user["payment_methods"].values() if each["source"] in sources)
    # Its balance, or which certificate is meant, must not depend on another request.
    draft.claim(*{method["source"]} - {"credit_card"})
    return method


@parts.value("payment")
def named_card(draft: Draft, cost: int, may_split: bool) -> tuple[dict[str, int], str]:
    card = _method(draft, "credit_card")
    return {card["id"]: cost}, payment_phrase(card)


@parts.value("payment", hard=True)
def balance_then_card(draft: Draft, cost: int, may_split: bool) -> tuple[dict[str, int], str]:
    """Only a booking can be paid in parts, or with a certificate."""
    first, card = _method(draft, "gift_card", *["certificate"] * may_split), _method(draft, "credit_card")
    balance, mine, other = int(first["amount"]), payment_phrase(first), payment_phrase(card)
    if may_split and balance < cost:
        return {first["id"]: balance, card["id"]: cost - balance}, f"all of {mine}, and the rest on {other}"
    return {(first if balance >= cost else card)["id"]: cost}, f"{mine} (or {other}, if that is not enough)"
