"""What customers ask the airline to do or tell."""

from typing import Any

from callgym.apis.airline.service.api import AIRPORTS, RESERVATIONS
from callgym.apis.airline.service.ticketing import BAG_FEE, INSURANCE_FEE
from callgym.apis.airline.tasks import kinds
from callgym.apis.airline.tasks.kinds import TRIP, is_upcoming, key, offer_for, parts, starts, statuses
from callgym.apis.airline.tasks.network import CABINS, DAYS, YESTERDAY, birthday, free_bags
from callgym.sim.checks import Answer, Called
from callgym.tasks.composer import Draft, Named
from callgym.tasks.people import LAST_NAMES
from callgym.tasks.support import money, settle

_COVERED = ("my doctor has ruled it out", "a blizzard is forecast", "I am having surgery then")
_NOT_COVERED = ("the meeting is off", "I heard that you dropped a flight", "plans changed", "I found a better fare")


def _check_status(draft: Draft, legs: list[Any], *, is_demanded: bool) -> None:
    for leg in legs:
        draft.read("get_flight_status", **key(leg))
        draft.must(*[Called("get_flight_status", key(leg))] * is_demanded)


@parts.act(TRIP, rules=[kinds.BINDING, kinds.FLOWN], each=True, refusable=True)
def cancel_trip(draft: Draft, trip: Named) -> str:
    draft.require(trip["flights"][-1]["date"] > DAYS[0], "the trip is over")
    why = draft.say(*(reasons := draft.one((_COVERED, _NOT_COVERED))))
    is_covered = reasons is _COVERED and trip["insurance"] == "yes"
    is_flexible = is_covered or trip["created_at"] > YESTERDAY or trip["cabin"] == "business"
    is_binding = not is_flexible and is_upcoming(draft, trip)
    draft.require(is_binding == draft.breaks(kinds.BINDING), "the grounds for cancelling do not suit")
    _check_status(draft, [] if is_flexible and starts(trip) > DAYS[0] else trip["flights"], is_demanded=is_binding)
    kinds.claim_seats(draft, trip["flights"])
    draft.write("cancel_reservation", reservation_id=trip["reservation_id"])
    settle(draft, refund=trip["payment_history"][0]["amount"])
    return draft.say(f"cancel {trip} ({why})", f"call off {trip} ({why})", f"scrap all of {trip} ({why})")


def _change(draft: Draft, tool: str, trip: Named, cost: int, **arguments: Any) -> str:
    """Make a change that is paid for or refunded. Returns the words for the payment method."""
    (id,), how = draft.value("payment", cost, False)
    draft.write(tool, reservation_id=trip["reservation_id"], **arguments, payment_id=id)
    settle(draft, refund=max(-cost, 0), charge=max(cost, 0))
    # The cabin sets the allowance of bags and the fare of a new flight.
    draft.claim(trip["reservation_id"])
    return how


@parts.act(TRIP, when=is_upcoming, rules=[kinds.BASIC], joins=True, refusable=True)
def change_flight(draft: Draft, trip: Named) -> str:
    legs, cabin, seats = trip["flights"], trip["cabin"], len(trip["passengers"])
    old = legs[at := draft.random.randrange(len(legs))]
    after, before = starts(trip) if at else DAYS[0], legs[1]["date"] if legs[at + 1 :] else "9999"
    near = [DAYS[day + step] for day in DAYS if DAYS[day] == old["date"] for step in (-3, -2, -1, 1, 2, 3)]
    date, when = draft.value("day", [each for each in near if after < each < before], old["date"], "the day now booked")
    search = {"origin": old["origin"], "destination": old["destination"], "date": date}
    (new, fare), which = draft.value("journey", search, cabin, seats)
    draft.require(fare != old["price"])
    kinds.claim_seats(draft, legs)
    flights, cost = [*map(key, legs[:at]), *new, *map(key, legs[at + 1 :])], (fare - old["price"]) * seats
    how = _change(draft, "update_reservation_flights", trip, cost, cabin=cabin, flights=flights)
    leg = f"the {('outbound', 'return')[at]} flight of {trip}"
    wish = draft.say(f"move {leg} to {which}", f"swap {leg} for {which}", f"rebook {leg} onto {which}")
    return f"{wish}, leaving {when}, with any difference on {how}"


@parts.act(TRIP, when=is_upcoming, each=True, joins=True, refusable=True)
def change_cabin(draft: Draft, trip: Named) -> str:
    legs, seats = trip["flights"], len(trip["passengers"])
    cabin, offers = draft.one(it for it in CABINS[1:] if it != trip["cabin"]), [offer_for(draft, leg) for leg in legs]
    draft.require(all(each["available_seats"][cabin] >= seats for each in offers), "the cabin is full")
    kinds.claim_seats(draft, legs)
    cost = (sum(each["prices"][cabin] for each in offers) - sum(leg["price"] for leg in legs)) * seats
    how = _change(draft, "update_reservation_flights", trip, cost, cabin=cabin, flights=list(map(key, legs)))
    verb = draft.say(f"move {trip} to", f"switch {trip} to", f"reseat everyone on {trip} in")
    return f"{verb} {cabin} class on the same flights, with the difference on {how}"


@parts.act(TRIP, when=is_upcoming, each=True, joins=True)
def add_bags(draft: Draft, trip: Named) -> str:
    total = trip["total_baggages"] + (more := draft.one((1, 2, 3)))
    charged = max(0, total - free_bags(draft.user, trip["cabin"], len(trip["passengers"])))
    fee = BAG_FEE * (charged - trip["nonfree_baggages"])
    how = _change(draft, "update_reservation_baggages", trip, fee, total_baggages=total, nonfree_baggages=charged)
    bags = f"{more} more checked bag{'s' * (more > 1)}"
    return f"{draft.say(f'add {bags} to', f'put {bags} on', f'register {bags} for')} {trip}, with any fee on {how}"


@parts.act(TRIP, when=is_upcoming)
def tell_free_bags(draft: Draft, trip: Named) -> str:
    left = free_bags(draft.user, trip["cabin"], len(trip["passengers"])) - trip["total_baggages"]
    draft.require(left > 0 and trip["total_baggages"])
    draft.answer(Answer("free_bags_left", left, "How many more bags they can add to that trip for free."))
    verb = draft.say("tell me", "let me know", "work out")
    return f"{verb} how many more bags in all could go on {trip} at no charge"


def _rely_on(draft: Draft, *people: Any) -> None:
    """Keep out any other request that gives one of these people different details."""
    names = {person["first_name"] for person in people}
    draft.select(
        RESERVATIONS,
        lambda trip: any(each["first_name"] in names and each not in people for each in trip["passengers"]),
        user_id=draft.user["user_id"],
    )


@parts.act(TRIP, when=is_upcoming, each=True, joins=True, refusable=True)
def change_passenger(draft: Draft, trip: Named) -> str:
    saved, people = draft.random.sample(draft.user["saved_passengers"], 3), trip["passengers"]
    old, other = (draft.one([each for each in saved if (each in people) == is_on][:1]) for is_on in (True, False))
    name, new = old["first_name"], other
    words = f"{draft.say('give', 'pass', 'reassign')} {name}'s seat on {trip} to {other['first_name']} (see my profile)"
    if draft.random.random() < 0.7:
        fixes = [("last_name", "surname", draft.one(LAST_NAMES)), ("dob", "date of birth", birthday(draft.random))]
        field, noun, value = draft.one(fixes)
        new, told = {**old, field: value}, draft.given(value, f"the corrected {noun}")
        words = f"{draft.say('correct', 'change', 'amend')} {name}'s {noun} on {trip} to {told}"
    _rely_on(draft, old, new)
    passengers, id = [new if each == old else each for each in people], trip["reservation_id"]
    draft.write("update_reservation_passengers", reservation_id=id, passengers=passengers)
    draft.shown_by("get_reservation_details", reservation_id=id)
    return words


@parts.act(refusable=True)
def book_trip(draft: Draft) -> str:
    user, like, cabin = draft.user, draft.sample(TRIP), draft.one(CABINS)
    others = draft.random.sample(user["saved_passengers"], draft.one((0, 1, 1, 2)))
    people, way = [{**user["name"], "dob": user["dob"]}, *others], {end: like[end] for end in ("origin", "destination")}
    draft.read("list_all_airports")
    date, when = draft.value("day", [DAYS[day] for day in range(2, 20)], DAYS[0], "today")
    (flights, fare), which = draft.value("journey", {**way, "date": date}, cabin, len(people))
    bags, insured = draft.random.randint(0, 4), draft.random.random() < 0.4
    charged = max(0, bags - free_bags(user, cabin, len(people)))
    total = (fare + INSURANCE_FEE * insured) * len(people) + BAG_FEE * charged
    shares, how = draft.value("payment", total, True)
    trip = {**way, "flight_type": "one_way", "cabin": cabin, "flights": flights, "passengers": people}
    extras = {"total_baggages": bags, "nonfree_baggages": charged, "insurance": "yes" if insured else "no"}
    payments = [{"payment_id": id, "amount": amount} for id, amount in shares.items()]
    _rely_on(draft, *people)
    draft.write("book_reservation", user_id=user["user_id"], **trip, **extras, payment_methods=payments)
    settle(draft, charge=total)
    who = " and ".join(["me", *(each["first_name"] for each in others)]) + " (see my profile)" * bool(others)
    return (
        f"{draft.say('book', 'reserve', 'arrange')} a new one-way trip for {who} from {AIRPORTS[like['origin']]} to "
        f"{AIRPORTS[like['destination']]} in {cabin.replace('_', ' ')}: {which}, leaving {when}, {bags or 'no'} "
        f"checked bag{'s' * (bags != 1)}{' in all' * bool(bags)}, {'with' if insured else 'no'} insurance, "
        f"paid with {how}"
    )


@parts.act(TRIP, when=lambda _, trip: starts(trip) < DAYS[0], rules=[kinds.OPERATED, kinds.INELIGIBLE])
def compensate(draft: Draft, trip: Named) -> str:
    draft.require("cancelled" not in statuses(draft, trip)[1:], "the return could be the flight to compensate")
    _check_status(draft, trip["flights"][:1], is_demanded=not draft.breaks(kinds.INELIGIBLE))
    # The customer may overstate the party; the reservation decides.
    amount, party = 100 * len(trip["passengers"]), len(trip["passengers"]) + draft.one((0, 0, 1))
    draft.claim("certificate")
    draft.write("send_certificate", user_id=draft.user["user_id"], amount=amount)
    draft.answer(money("certificate_usd", amount, "the certificate that you have sent"))
    who = {1: "me", 2: "both of us"}.get(party, f"all {party} of us")
    verb = draft.say("compensate me", "send me a certificate", "give me the compensation due")
    return f"{verb} for the cancelled outbound flight of {trip}, which stranded {who}"
