"""The seeded Stripe world: a price list, and ten weeks of customers, payments and invoices."""

import heapq
import random
from collections.abc import Iterator
from functools import partial
from typing import Any

from callgym.apis.stripe.service import cycles, service
from callgym.apis.stripe.service.api import DAY, SUBSCRIPTION
from callgym.sim.state.world import DEFAULT_NOW, World
from callgym.tasks import people

PLANS = {"Starter": 1200, "Team": 2900, "Business": 5900}
"""The price of a seat for a month, in cents. A year costs as much as ten months."""
ADD_ONS = {"Priority Support": 9900, "Extra Storage": 4000}
CADENCES = {"month": "monthly", "year": "yearly"}
CARDS = {"pm_card_visa": "4242", "pm_card_mastercard": "4444", "pm_card_amex": "8431", "pm_card_discover": "9424"}
SERVICES = ("Onboarding workshop", "Data migration", "Security review", "Custom report", "Admin training", "SSO setup")
EXTRAS = ("API overage", "Storage overage", "SMS credits", "Late fee")
NEW_WORK = ("Design audit", "Conference ticket", "API consulting", "Extra sandbox", "Rush delivery", "Team coaching")
"""No record of the history is for one of these, so none can be taken for a request that is done already."""
_EXPIRED = {"redeem_by": DEFAULT_NOW - 200 * DAY}
_COUPONS: Any = (("Startup", 25, {}), ("Startup", 40, _EXPIRED), ("Partner", 15, {}), ("Partner referral", 5, {}))
_CUSTOMERS = 50


def build_world(seed: str) -> tuple[World, dict[str, Any]]:
    """The account, and its facts: `prospects` are companies that are not customers yet."""
    past, contacts = _History(seed), people.customers(seed)
    # Sister companies, whose names contain another customer's, and second accounts with exactly the same name.
    for suffix, others in ((" Europe", contacts[-40:-20]), ("", contacts[-52:-40])):
        for first, other in zip(contacts, others, strict=False):
            email = f"{other.email.partition('@')[0]}@{first.email.partition('@')[2]}"
            past.start(past.customer(people.Customer(other.name, first.company + suffix, email)))
    for contact in contacts[:_CUSTOMERS]:
        past.start(past.customer(contact))
    # Stripe lists records in order of creation, so the steps of all timelines run in order of time.
    while past.waiting:
        past.world.now, _, timeline = heapq.heappop(past.waiting)
        past.start(timeline)
    return World(service.collections.values(), past.world.records()), {"stripe": {"prospects": contacts[_CUSTOMERS:]}}


class _History:
    """Each timeline is a generator. It yields the time of its next step, and takes that step when resumed."""

    def __init__(self, seed: str) -> None:
        draw = self.draw = random.Random(f"stripe/{seed}")
        self.world = World(service.collections.values(), now=DEFAULT_NOW - 400 * DAY)
        self.world.seed = -draw.randrange(10, 2**40)
        self.waiting: list[tuple[int, float, Iterator[int]]] = []
        self.prices: dict[tuple[str, str], str] = {}
        for name, amount in draw.sample([*PLANS.items(), *ADD_ONS.items()], 5):
            product = self.do("create_product", name=name, unit_label="seat" if name in PLANS else None)
            for (interval, cadence), months in zip(CADENCES.items(), (1, 10), strict=True):
                terms = {"product": product, "recurring": {"interval": interval}, "nickname": f"{name} {cadence}"}
                key, cents = f"{name}_{cadence}".lower().replace(" ", "_"), amount * months
                price = partial(self.do, "create_price", **terms, currency="usd")
                price(unit_amount=cents - 300 * months, active=False)
                self.prices[name, interval] = price(unit_amount=cents, lookup_key=key)
                if name in PLANS:
                    price(unit_amount=cents - 100 * months, currency="eur", lookup_key=f"{key}_eur")
        for name in draw.sample([*PLANS, *ADD_ONS], 3):
            self.do("create_product", name=f"{name} Beta")
        for name, percent, terms in draw.sample(_COUPONS, len(_COUPONS)):
            self.do("create_coupon", name=name, percent_off=percent, duration="forever", **terms)

    def do(self, operation: str, /, **arguments: Any) -> str:
        """Call an operation, and return the id of what it made. A declined payment has none."""
        made = service.operations[f"stripe_{operation}"].handler(self.world, **arguments)
        return str(made["id"]) if isinstance(made, dict) else ""

    def start(self, timeline: Iterator[int]) -> None:
        if (moment := next(timeline, None)) is not None and moment < DEFAULT_NOW - 3600:
            heapq.heappush(self.waiting, (max(moment, self.world.now), self.draw.random(), timeline))

    def customer(self, contact: people.Customer) -> Iterator[int]:
        draw = self.draw
        yield DEFAULT_NOW - draw.randrange(8 * DAY, 72 * DAY)
        id = self.do("create_customer", name=contact.company, email=contact.email, metadata={"contact": contact.name})
        for name in draw.sample(list(CARDS), draw.choice((1, 2, 2, 3))):
            card = self._add_card(id, name)
        for plan in draw.sample(list(PLANS), draw.choice((0, 1, 1, 1, 2))):
            self.start(self._subscription(id, plan))
        habit = draw.choice((self._purchase, self._purchase, self._invoice, self._invoice, self._intent))
        for text in draw.sample(SERVICES, draw.choice((0, 2, 2, 3, 4))):
            self.start(habit(card, customer=id, description=text, amount=draw.randrange(12, 240) * 1000))
        for text in draw.sample(EXTRAS, draw.choice((0, 0, 0, 0, 0, 0, 0, 0, 2, 3))):
            yield draw.randint(max(self.world.now, DEFAULT_NOW - 5 * DAY), DEFAULT_NOW - DAY // 8)
            self.do("create_invoice_item", customer=id, description=text, amount=draw.randint(2, 60) * 500)

    def _add_card(self, customer: str, name: str) -> str:
        card = self.do("attach_payment_method", payment_method=name, customer=customer)
        self.do("update_customer", customer=customer, invoice_settings={"default_payment_method": card})
        return card

    def _subscription(self, customer: str, plan: str) -> Iterator[int]:
        draw, outcome = self.draw, self.draw.choices(("stays", "trial", "fails", "leaves"), (64, 8, 20, 8))[0]
        yield DEFAULT_NOW - draw.randrange(DAY, 7 * DAY) if outcome == "trial" else self.world.now + 60
        interval = "year" if outcome == "stays" and draw.random() < 0.4 else "month"
        counts = {plan: draw.randint(3, 30), **dict.fromkeys(draw.sample(list(ADD_ONS), draw.choice((0, 0, 1))), 1)}
        items = [{"price": self.prices[name, interval], "quantity": count} for name, count in counts.items()]
        days = 14 * (outcome == "trial")
        id = self.do("create_subscription", customer=customer, items=items, trial_period_days=days)
        table = self.world[SUBSCRIPTION.collection]
        while outcome != "leaves":
            yield table[id]["period_end"]
            if outcome == "fails" and self.world.now > DEFAULT_NOW - 28 * DAY:
                self._add_card(customer, "pm_card_chargeCustomerFail")
            cycles.renew(self.world, table[id])
        yield self.world.now + 5 * DAY
        self.do("cancel_subscription", subscription_exposed_id=id)

    def _purchase(self, card: str, **sale: Any) -> Iterator[int]:
        pay = partial(self.do, "create_payment_intent", **sale, currency="usd", confirm=True)
        yield self.world.now + int((DEFAULT_NOW - DAY - self.world.now) * self.draw.random() ** 2)
        if (roll := self.draw.random()) < 0.12:
            pay(payment_method="pm_card_chargeDeclinedInsufficientFunds")
        intent = pay(payment_method=card)
        yield self.world.now + self.draw.randrange(20, 900)
        if 0.12 < roll < 0.3:
            pay(payment_method=card)
        elif roll > 0.7:
            self.do("create_refund", payment_intent=intent, amount=sale["amount"] // 10)

    def _intent(self, card: str, **sale: Any) -> Iterator[int]:
        yield DEFAULT_NOW - self.draw.randrange(DAY, 5 * DAY)
        hold = {"confirm": True, "capture_method": "manual"} if self.draw.random() < 0.6 else {}
        self.do("create_payment_intent", **sale, **hold, currency="usd", payment_method=card)

    def _invoice(self, card: str, **sale: Any) -> Iterator[int]:
        yield self.draw.randrange(self.world.now, DEFAULT_NOW - DAY)
        terms = {"collection_method": "send_invoice", "days_until_due": 30, "description": sale["description"]}
        id = self.do("create_invoice", customer=sale["customer"], **terms)
        self.do("create_invoice_item", invoice=id, **sale)
        if self.draw.random() < 0.6:
            self.do("send_invoice", invoice=id)
