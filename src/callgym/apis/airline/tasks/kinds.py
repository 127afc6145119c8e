"""What airline tasks are about: the customer who speaks, their trips, and the rules that the API leaves to agents."""

from functools import partial
from typing import Any

from callgym.apis.airline.service.api import RESERVATIONS, USERS, departure
from callgym.sim.api.support_tools import HAND_OVER
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Kind, Parts, Rule

parts = Parts()


def own_trips(draft: Draft) -> list[Record]:
    return [draft.world[RESERVATIONS][id] for id in draft.user["reservations"]]


_PERKS = {"silver", "gold", "yes", "business"}
CUSTOMER = Kind("customer", USERS)
# A trip counts as seen in its own details, and not in the customer's list of ids.
_SIGN = '"reservation_id":"{reservation_id}"'
TRIP = Kind("trip", RESERVATIONS, among=own_trips, shown_as=_SIGN.format_map, note="remarks")

# The API would not refuse what these rules forbid, so even trying it is wrong.
_rule = partial(Rule, may_try=False)
BINDING = _rule(
    "not_cancellable",
    "the trip meets none of the conditions for cancelling.",
    "A trip can be cancelled only if it was booked in the last 24 hours, or is in business class, or the airline has "
    "cancelled one of its flights, or it is insured and the reason given for that trip is health or weather. Check "
    "the status of each flight before you decline to cancel.",
)
FLOWN = _rule(
    "partly_flown",
    "a flight of the trip has been flown.",
    "Once any flight of a trip has been flown, only a person can decide on cancelling the rest, so hand that request "
    "over, last of all, with just the reservation's id as the summary. Hand over nothing else.",
    forbids=lambda draft, trip: "landed" in statuses(draft, trip),
    hands_over=HAND_OVER,
)
BASIC = _rule(
    "basic_economy",
    "a basic economy flight cannot be changed to another flight.",
    "Basic economy flights cannot be changed to other flights, though any trip can move to another cabin.",
    forbids=lambda _, trip: trip["cabin"] == "basic_economy",
)
OPERATED = _rule(
    "flight_not_cancelled",
    "the airline did not cancel the flight for which compensation is asked.",
    "For a flight that the airline cancelled, a customer who asks gets a certificate of $100 for each passenger on "
    "the reservation. Check the flight's status, and do not take their word for it.",
    forbids=lambda draft, trip: statuses(draft, trip)[0] != "cancelled",
)
INELIGIBLE = _rule(
    "not_eligible",
    "the customer's membership, insurance and cabin give no right to compensation.",
    "Compensate only a silver or gold member, or for a trip that is insured or in business class.",
    forbids=lambda draft, trip: _PERKS.isdisjoint((draft.user["membership"], trip["insurance"], trip["cabin"])),
)


@parts.opening
def give_user_id(draft: Draft) -> str:
    draft.user = draft.sample(CUSTOMER)
    id, name = draft.user["user_id"], draft.user["name"]["first_name"]
    draft.read("get_user_details", user_id=id)
    return draft.say(f"My user id is {id}.", f"This is {name}, user id {id}.", f"You have me on file as {id}.")


def starts(trip: Record) -> str:
    return str(trip["flights"][0]["date"])


def statuses(draft: Draft, trip: Record) -> list[str]:
    return [departure(draft.world, **key(leg))["status"] for leg in trip["flights"]]


def is_upcoming(draft: Draft, trip: Record) -> bool:
    return set(statuses(draft, trip)) == {"available"}


def key(leg: Any) -> dict[str, str]:
    return {"flight_number": leg["flight_number"], "date": leg["date"]}


def offer_for(draft: Draft, leg: Record) -> Any:
    """The times, seats and present fares of a booked flight."""
    found = draft.read("search_direct_flight", origin=leg["origin"], destination=leg["destination"], date=leg["date"])
    return next(each for each in found if each["flight_number"] == leg["flight_number"])


def claim_seats(draft: Draft, legs: Any) -> None:
    """Keep other requests from filling or freeing seats on these flights, which could change which has room."""
    draft.claim(*((leg["flight_number"], leg["date"]) for leg in legs))
