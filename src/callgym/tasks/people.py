"""Invented people for generated worlds, and the staff and customers of the company that several suites share."""

import random
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

FIRST_NAMES = (
    *("Aiko", "Amara", "Anders", "Bashir", "Bianca", "Callum", "Carmen", "Dalia", "Dmitri", "Eamon", "Elif", "Farid"),
    *("Freya", "Goran", "Greta", "Hana", "Hugo", "Imani", "Ingrid", "Jonas", "Jorge", "Kamal", "Keiko", "Leila"),
    *("Luca", "Malik", "Marta", "Nadia", "Niko", "Odile", "Oscar", "Petra", "Priya", "Rafael", "Rosa", "Soren"),
    *("Talia", "Tomas", "Vera", "Wen"),
)
LAST_NAMES = (
    *("Abara", "Bergstrom", "Castillo", "Dubois", "Eriksen", "Farouk", "Gallagher", "Haddad", "Iyer", "Jansen"),
    *("Kowalski", "Lindqvist", "Moreau", "Nakamura", "Okafor", "Petrov", "Quinlan", "Romero", "Sandoval", "Takeda"),
    *("Umarov", "Varga", "Whitfield", "Xiong", "Yilmaz", "Zielinski", "Achebe", "Brandt", "Costa", "Delgado"),
)
COMPANY = "Larkspur Labs"
DOMAIN = "larkspur.example"
TEAMS = ("billing", "design", "growth", "mobile", "platform", "sales", "security", "support")

_STEMS = (
    *("Alder", "Basalt", "Cinder", "Dune", "Ember", "Fjord", "Garnet", "Heron", "Indigo", "Juniper", "Kestrel"),
    *("Lantern", "Meadow", "Nimbus", "Osprey", "Pebble", "Quarry", "Rowan", "Saffron", "Thistle"),
)
_TRADES = ("Analytics", "Bakery", "Clinics", "Design", "Freight", "Games", "Legal", "Media", "Robotics", "Travel")


class Employee(NamedTuple):
    name: str
    login: str
    email: str
    team: str


class Customer(NamedTuple):
    name: str
    """The name of the contact person."""
    company: str
    email: str


@lru_cache(maxsize=16)
def staff(seed: str) -> tuple[Employee, ...]:
    """Sixty people. The last six share a name with one of the first six, on another team."""
    names = random.Random(f"staff{seed}").sample([(first, last) for first in FIRST_NAMES for last in LAST_NAMES], 54)
    people = []
    for position, (first, last) in enumerate([*names, *names[:6]]):
        login = f"{first}-{last}".lower() + ("2" if position >= len(names) else "")
        team = TEAMS[position % len(TEAMS)]
        people.append(Employee(f"{first} {last}", login, f"{login.replace('-', '.')}@{DOMAIN}", team))
    return tuple(people)


@lru_cache(maxsize=16)
def customers(seed: str) -> tuple[Customer, ...]:
    """Two hundred companies, each with one contact. The last twenty contacts share names with the first twenty."""
    draw = random.Random(f"customers{seed}")
    companies = draw.sample([f"{stem} {trade}" for stem in _STEMS for trade in _TRADES], 200)
    names = draw.sample([(first, last) for first in FIRST_NAMES for last in LAST_NAMES], 180)
    return tuple(
        Customer(f"{first} {last}", company, f"{first}.{last}@{company.replace(' ', '-')}.example".lower())
        for (first, last), company in zip([*names, *names[:20]], companies, strict=True)
    )


_STREETS = ("Alder Lane", "Beacon Street", "Canal Road", "Foundry Way", "Harbor Drive", "Mill Court", "Orchard Avenue")
_CITIES = (
    *(("Boston", "MA", "021"), ("Newark", "NJ", "071"), ("Atlanta", "GA", "303"), ("Madison", "WI", "537")),
    *(("Austin", "TX", "787"), ("Denver", "CO", "802"), ("Tucson", "AZ", "857"), ("Portland", "OR", "972")),
)


def address(draw: random.Random) -> dict[str, str]:
    city, state, area = draw.choice(_CITIES)
    return {
        "address1": f"{draw.randint(10, 989)} {draw.choice(_STREETS)}",
        "address2": f"{draw.choice(('Apt', 'Suite', 'Unit'))} {draw.randint(2, 640)}",
        "city": city,
        "country": "USA",
        "state": state,
        "zip": f"{area}{draw.randint(1, 99):02}",
    }


def account_holders(draw: random.Random, count: int) -> list[dict[str, Any]]:
    """Customers, each with an id, a name, an address and an email. Many share a name, but none a name and a zip."""
    people: list[dict[str, Any]] = []
    seen = set()
    for number in draw.sample(range(1000, 10_000), 2 * count):
        first, last, home = draw.choice(FIRST_NAMES), draw.choice(LAST_NAMES), address(draw)
        if len(people) < count and (first, last, home["zip"]) not in seen:
            seen.add((first, last, home["zip"]))
            id, name = f"{first}_{last}_{number}".lower(), {"first_name": first, "last_name": last}
            # Not the id's number, or the id could be guessed and the lookup skipped.
            email = f"{first}.{last}{number * 7 % 9001 + 100}@example.com".lower()
            people.append({"user_id": id, "name": name, "address": home, "email": email})
    return people


def credit_cards(draw: random.Random, count: int) -> list[dict[str, Any]]:
    return [
        {
            "source": "credit_card",
            "id": f"credit_card_{draw.randrange(10**6, 10**7)}",
            "brand": draw.choice(("visa", "mastercard")),
            "last_four": f"{last_four:04}",
        }
        for last_four in draw.sample(range(10_000), count)
    ]


def payment_phrase(method: Mapping[str, Any]) -> str:
    """How a customer refers to a payment method. Apart from cards, they have at most one of each kind."""
    if method["source"] == "credit_card":
        return f"my {method['brand'].title()} ending in {method['last_four']}"
    return {"gift_card": "my gift card", "paypal": "my PayPal account"}.get(method["source"], "my certificate")
