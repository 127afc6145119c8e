"""The shop's seeded world: 24 products, 300 customers and about 2,250 orders."""

import itertools
import random
from typing import Any

from callgym.apis.retail.service import service
from callgym.apis.retail.service.api import UNSET_ORDER_FIELDS
from callgym.sim.state.frozen import freeze
from callgym.sim.state.world import World
from callgym.tasks.people import account_holders, address, credit_cards

_COLORS = ("black", "white", "green", "navy")
# Each product's usual price and its options. Names that differ by a word are there to be confused.
_CATALOGUE: dict[str, tuple[int, dict[str, tuple[str, ...]]]] = {
    "Rain Jacket": (120, {"color": _COLORS, "size": ("S", "M", "L", "XL")}),
    "Down Jacket": (210, {"color": _COLORS, "size": ("S", "M", "L", "XL")}),
    "Trail Shoes": (105, {"size": ("7", "8", "9", "10", "11"), "width": ("regular", "wide")}),
    "Road Shoes": (95, {"size": ("7", "8", "9", "10", "11"), "width": ("regular", "wide")}),
    "Desk Lamp": (48, {"color": _COLORS, "power": ("USB", "mains", "battery")}),
    "Floor Lamp": (130, {"color": _COLORS, "shade": ("linen", "paper", "glass")}),
    "Stovetop Kettle": (55, {"capacity": ("1 l", "1.5 l", "2 l"), "material": ("steel", "copper", "enamel")}),
    "Gooseneck Kettle": (85, {"capacity": ("0.6 l", "0.9 l"), "color": _COLORS}),
    "Camping Tent": (260, {"capacity": ("2-person", "3-person", "4-person"), "color": ("green", "orange", "gray")}),
    "Sleeping Bag": (140, {"season": ("summer", "spring", "winter"), "length": ("short", "regular", "long")}),
    "Turntable": (240, {"drive": ("belt", "direct"), "finish": ("walnut", "oak", "black", "white")}),
    "Bookshelf Speaker": (180, {"finish": ("walnut", "oak", "black"), "input": ("wired", "wireless", "optical")}),
    "Travel Speaker": (70, {"color": _COLORS, "battery": ("8 h", "16 h", "24 h")}),
    "Chef Knife": (90, {"length": ("6 in", "8 in", "10 in"), "handle": ("wood", "resin", "steel")}),
    "Cutting Board": (35, {"size": ("small", "medium", "large"), "material": ("maple", "bamboo", "plastic")}),
    "Cast Iron Pan": (45, {"diameter": ("8 in", "10 in", "12 in"), "finish": ("bare", "red", "blue")}),
    "Wool Blanket": (110, {"size": ("throw", "twin", "queen"), "color": _COLORS}),
    "Standing Desk": (480, {"width": ("48 in", "60 in", "72 in"), "finish": ("walnut", "oak", "white")}),
    "Monitor Arm": (75, {"mount": ("clamp", "wall", "grommet"), "color": ("black", "white", "silver")}),
    "Bike Helmet": (65, {"size": ("S", "M", "L"), "color": _COLORS}),
    "Bike Light": (30, {"brightness": ("300 lm", "600 lm", "900 lm"), "mount": ("strap", "clip", "bolt")}),
    "Fountain Pen": (60, {"nib": ("fine", "medium", "broad"), "color": _COLORS}),
    "Carry-on Suitcase": (190, {"shell": ("hard", "soft"), "color": _COLORS}),
    "Binoculars": (150, {"magnification": ("8x", "10x", "12x"), "lens": ("25 mm", "32 mm", "42 mm")}),
}
_STATUSES = {"pending": 38, "delivered": 40, "processed": 12, "cancelled": 10}


def build_world(seed: str) -> World:
    draw = random.Random(f"retail/{seed}")
    ids = map(str, draw.sample(range(10**9, 10**10), 1000))
    products = [_product(draw, name, [next(ids) for _ in range(20)]) for name in _CATALOGUE]
    numbers = iter(draw.sample(range(10**6, 10**7), 4000))
    users, orders = account_holders(draw, 300), []
    for user in users:
        methods = credit_cards(draw, draw.choice((1, 1, 2)))
        if draw.random() < 0.5:
            methods.append({"source": "paypal", "id": f"paypal_{draw.randrange(10**6, 10**7)}"})
        if draw.random() < 0.5:
            balance, id = float(draw.randint(5, 600)), f"gift_card_{draw.randrange(10**6, 10**7)}"
            methods.append({"source": "gift_card", "id": id, "balance": balance})
        # A customer buys from a few products, so the same one turns up in several of their orders.
        liked = draw.sample(products, 14)
        own = [_order(draw, f"#W{next(numbers)}", user, methods, liked) for _ in range(draw.randint(5, 10))]
        user |= {"payment_methods": {each["id"]: each for each in methods}, "orders": [o["order_id"] for o in own]}
        orders += own
    return World(service.collections.values(), {"products": products, "users": users, "orders": orders})


def _product(draw: random.Random, name: str, ids: list[str]) -> Any:
    price, options = _CATALOGUE[name]
    combinations = [dict(zip(options, values, strict=True)) for values in itertools.product(*options.values())]
    draw.shuffle(combinations)
    cents = draw.sample(range(price * 85, price * 115), len(combinations))
    variants = {
        id: {"item_id": id, "options": chosen, "available": draw.random() < 0.72, "price": amount / 100}
        for id, chosen, amount in zip(ids[1:], combinations, cents, strict=False)
    }
    return freeze({"name": name, "product_id": ids[0], "variants": variants})


def _order(draw: random.Random, id: str, user: dict[str, Any], methods: list[Any], liked: list[Any]) -> dict[str, Any]:
    items = []
    for product in draw.sample(liked, draw.randint(1, 3)):
        variant = draw.choice(list(product["variants"].values()))
        bought = {name: variant[name] for name in ("item_id", "price", "options")}
        items.append({"name": product["name"], "product_id": product["product_id"], **bought})
    status = draw.choices(list(_STATUSES), list(_STATUSES.values()))[0]
    total = round(sum(item["price"] for item in items), 2)
    payment = {"transaction_type": "payment", "amount": total, "payment_method_id": draw.choice(methods)["id"]}
    parcel = {"tracking_id": [str(draw.randrange(10**11, 10**12))], "item_ids": [item["item_id"] for item in items]}
    return {
        "order_id": id,
        "user_id": user["user_id"],
        "address": user["address"] if draw.random() < 0.7 else address(draw),
        "items": items,
        "status": status,
        "fulfillments": [parcel] if status in ("processed", "delivered") else [],
        "payment_history": [payment, {**payment, "transaction_type": "refund"}] if status == "cancelled" else [payment],
        **UNSET_ORDER_FIELDS,
        "cancel_reason": "no longer needed" if status == "cancelled" else None,
    }
