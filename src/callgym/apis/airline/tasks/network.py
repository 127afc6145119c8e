"""The airline's seeded world: 120 daily flights over six weeks, 200 customers and about 1,500 reservations."""

import datetime
import random
from typing import Any

from callgym.apis.airline.service import service
from callgym.apis.airline.service.ticketing import BAG_FEE, INSURANCE_FEE
from callgym.sim.state.world import DEFAULT_NOW, World
from callgym.tasks.people import FIRST_NAMES, account_holders, credit_cards

NOW = datetime.datetime.fromtimestamp(DEFAULT_NOW, datetime.UTC).replace(tzinfo=None)
DAYS = {offset: str(NOW.date() + datetime.timedelta(offset)) for offset in range(-9, 35)}
"""The dates of the timetable, by their distance from today."""
YESTERDAY = (NOW - datetime.timedelta(hours=24)).isoformat()
CABINS = ("basic_economy", "economy", "business")

_LEVELS = ("regular", "silver", "gold")
_AIRPORTS = ("ATL", "BOS", "CLT", "DEN", "DFW", "DTW", "IAH", "LAS", "LAX", "MIA", "MSP", "ORD", "PHX", "SEA", "SFO")
_FARES = {"basic_economy": range(55, 111), "economy": range(120, 261), "business": range(420, 981)}
_SIGNS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
_REMARKS = ("", "", "Prefers the aisle.", "Vegetarian meal.", "Booked by phone.")


def free_bags(user: Any, cabin: str, passengers: int) -> int:
    return (_LEVELS.index(user["membership"]) + CABINS.index(cabin)) * passengers


def birthday(draw: random.Random) -> str:
    return f"{draw.randint(1950, 2004)}-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}"


def build_world(seed: str) -> World:
    draw = random.Random(f"airline/{seed}")
    # Each airport is linked to its four neighbours on a ring, so every route can also be flown with one stop.
    ring, numbers = draw.sample(_AIRPORTS, 10), iter(draw.sample(range(100, 1000), 120))
    routes = {
        route: [_flight(draw, f"CG{next(numbers)}", route, hour) for hour in draw.sample(range(6, 20), 3)]
        for route in [(start, ring[(at + step) % 10]) for at, start in enumerate(ring) for step in (-2, -1, 1, 2)]
    }
    users, trips = account_holders(draw, 200), []
    ids = ("".join(_SIGNS[code >> 5 * at & 31] for at in range(6)) for code in draw.sample(range(32**6), 1800))
    for user in users:
        methods = credit_cards(draw, draw.choice((1, 2, 2)))
        for source, amounts in (("gift_card", range(20, 400)), ("certificate", (100, 150, 250))):
            id, amount = f"{source}_{draw.randrange(10**6, 10**7)}", float(draw.choice(amounts))
            methods += [{"source": source, "id": id, "amount": amount}] * (draw.random() < 0.5)
        relatives = draw.sample([name for name in FIRST_NAMES if name != user["name"]["first_name"]], 3)
        user |= {
            "dob": birthday(draw),
            "payment_methods": {method["id"]: method for method in methods},
            "saved_passengers": [{**user["name"], "first_name": name, "dob": birthday(draw)} for name in relatives],
            "membership": draw.choice(("regular", *_LEVELS)),
        }
        # A customer flies from one airport, so several of their trips share a route.
        home, starts = draw.choice(ring), draw.sample(range(-9, 28, 4), draw.randint(6, 9))
        ways = [route for route in routes if route[0] == home]
        own = [_trip(draw, next(ids), user, routes, draw.choice(ways), at + draw.randint(0, at > 0)) for at in starts]
        user["reservations"] = [trip["reservation_id"] for trip in own]
        trips += own
    flights = [flight for daily in routes.values() for flight in daily]
    return World(service.collections.values(), {"flights": flights, "users": users, "reservations": trips})


def _flight(draw: random.Random, number: str, route: tuple[str, str], hour: int) -> dict[str, Any]:
    dates: dict[str, dict[str, Any]] = {}
    for offset, date in DAYS.items():
        if draw.random() < (0.3 if offset < 0 else 0.05):
            dates[date] = {"status": "cancelled"}
        elif offset > 0:
            seats = dict(zip(CABINS, draw.choices(range(13), k=3), strict=True))
            prices = {cabin: draw.choice(fares) for cabin, fares in _FARES.items()}
            dates[date] = {"status": "available", "available_seats": seats, "prices": prices}
        else:
            dates[date] = {"status": "landed" if offset < 0 else "on time"}
    leaves, lands = f"{hour:02}:00:00", f"{hour + draw.randint(2, 4):02}:30:00"
    times = {"scheduled_departure_time_est": leaves, "scheduled_arrival_time_est": lands}
    return {"flight_number": number, "origin": route[0], "destination": route[1], **times, "dates": dates}


def _trip(draw: random.Random, id: str, user: Any, routes: Any, route: tuple[str, str], start: int) -> dict[str, Any]:
    cabin, insured = draw.choice(("economy", *CABINS)), draw.random() < 0.4
    # No flight is today, when "flown" would depend on the hour.
    back = [(route[::-1], start + draw.randint(2, 3))] if draw.random() < 0.5 else []
    legs: list[dict[str, Any]] = [
        {name: flight[name] for name in ("flight_number", "origin", "destination")}
        | {"date": DAYS[offset], "price": draw.choice(_FARES[cabin])}
        for flight, offset in [(draw.choice(routes[way]), offset) for way, offset in [(route, start), *back]]
    ]
    people = [{**user["name"], "dob": user["dob"]}, *draw.sample(user["saved_passengers"], draw.choice((0, 1, 1, 2)))]
    bags = draw.randint(0, len(people) + 1)
    charged = max(0, bags - free_bags(user, cabin, len(people)))
    total = (sum(leg["price"] for leg in legs) + INSURANCE_FEE * insured) * len(people) + BAG_FEE * charged
    # Some are booked just inside the 24 hours that allow a cancellation, and some just outside.
    hours = draw.randint(*draw.choice([(1, 22), (26, 47)] * (start > 0) + [(250, 900)] * 4))
    card = draw.choice([each for each in user["payment_methods"] if each.startswith("credit_card")])
    return {
        "reservation_id": id,
        "user_id": user["user_id"],
        "origin": route[0],
        "destination": route[1],
        "flight_type": "round_trip" if back else "one_way",
        "cabin": cabin,
        "flights": legs,
        "passengers": people,
        "payment_history": [{"payment_id": card, "amount": total}],
        "created_at": (NOW - datetime.timedelta(hours=hours, minutes=draw.randint(0, 59))).isoformat(),
        "total_baggages": bags,
        "nonfree_baggages": charged,
        "insurance": "yes" if insured else "no",
        "status": None,
        "remarks": draw.choice(_REMARKS),
    }
