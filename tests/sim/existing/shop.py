"""Tool code as a team may have it, with a state that is not JSON."""

import datetime
import random
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

import callgym
from callgym import Do, Suite, Task


@dataclass
class Order:
    id: str
    item: str
    price: Decimal
    due: datetime.date
    tags: set[str] = field(default_factory=set)


class Shop:
    def __init__(self):
        self._orders = {"ord_1": Order("ord_1", "lamp", Decimal("10.50"), datetime.date(2026, 1, 20), {"gift"})}
        self.notes = []
        self.stock = defaultdict(lambda: 0, lamp=3, desk=2)
        self.takings = Decimal("10.50")
        self._next_id = 2
        self._dice = random.Random(7)

    def get_order(self, order_id: str):
        """Look at an order."""
        return self._orders[order_id]

    def find_orders(self, item: str):
        """List the orders for an item."""
        return (order for order in self._orders.values() if order.item == item)

    def days_left(self, order_id: str):
        """The days until an order is due."""
        return (self._orders[order_id].due - datetime.date(2026, 1, 15)).days

    def place_order(self, item: str):
        """Order one of an item."""
        id, self._next_id = f"ord_{self._next_id}", self._next_id + 1
        self.takings += Decimal("10.50")
        self.stock[item] -= 1
        if self.stock[item] < 0:
            raise ValueError(f"No {item} is left.")
        self._orders[id] = Order(id, item, Decimal("10.50"), datetime.date(2026, 2, 1))
        return self._orders[id]

    def tag(self, order_id: str, tag: str):
        """Tag an order."""
        self._orders[order_id].tags.add(tag)
        return self._orders[order_id].tags

    async def note(self, order_id: str, text: str):
        """Note something about an order."""
        self.notes.append({"order": self._orders[order_id].id, "text": text})

    def draw(self):
        """Draw a raffle number."""
        return self._dice.randrange(10**9)


service = callgym.wrap("shop", Shop(), writes=["place_order", "tag", "note", "draw"])
both = [
    Do("place_order", {"item": "lamp"}, name="lamp"),
    Do("place_order", {"item": "desk"}),
    Do("note", {"order_id": "${lamp.id}", "text": "fragile"}),
]
suite = Suite(
    "shop",
    service,
    [
        Task("both", "Order a lamp and a desk. Note that the lamp is fragile.", reference=both),
        Task("tag", "Tag ord_1 as rush.", reference=[Do("tag", {"order_id": "ord_1", "tag": "rush"})]),
    ],
)
