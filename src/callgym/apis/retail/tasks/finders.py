"""Ways in which a customer singles out an order, several orders or a product, and what they ask about one first."""

from collections.abc import Callable
from typing import Any

from callgym.apis.retail.service.api import ORDERS, USERS
from callgym.apis.retail.tasks import kinds
from callgym.apis.retail.tasks.kinds import ORDER, PRODUCT, options_phrase, own_orders, paid_with, parts, total
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named
from callgym.tasks.people import payment_phrase


def _orders(draft: Draft, test: Callable[[Record], object]) -> Any:
    return draft.select(ORDERS, test, user_id=draft.user["user_id"])


def _read_orders(draft: Draft, until: Record | None = None) -> None:
    """Read the customer's orders in turn, up to one or to the end."""
    kinds.read_account(draft)
    ids = draft.user["orders"]
    for id in ids[: ids.index(until["order_id"]) + 1] if until else ids:
        draft.read("get_order_details", order_id=id)


def _has(order: Record, name: str) -> bool:
    return any(item["name"] == name for item in order["items"])


def _single_out(draft: Draft, order: Record, test: Callable[[Record], object]) -> None:
    draft.only(order, _orders(draft, test))
    _read_orders(draft, order)


@parts.finder(ORDER)
def order_by_item(draft: Draft, order: Record) -> str:
    name = draft.one(order["items"])["name"]
    _single_out(draft, order, lambda each: _has(each, name))
    name = name.lower()
    return draft.say(f"my order with the {name}", f"the order that has the {name} in it", f"my {name} order")


@parts.finder(ORDER)
def order_by_last_digits(draft: Draft, order: Record) -> str:
    digits = order["order_id"][-4:]
    draft.only(order, _orders(draft, lambda each: each["order_id"].endswith(digits)))
    kinds.read_account(draft)
    draft.read("get_order_details", order_id=order["order_id"])
    return draft.say(f"my order ending in {digits}", f"the order whose number ends in {digits}", f"order ...{digits}")


@parts.finder(ORDER)
def order_by_total(draft: Draft, order: Record) -> str:
    _single_out(draft, order, lambda each: total(each) == total(order))
    amount = f"${total(order):,.2f}"
    return draft.say(f"the order that came to {amount}", f"my {amount} order", f"the order you billed {amount} for")


@parts.finder(ORDER, hard=True)
def order_by_variant(draft: Draft, order: Record) -> str:
    """The customer has bought the product more than once."""
    item = draft.one(order["items"])
    draft.require(sum(_has(each, item["name"]) for each in own_orders(draft)) > 1)
    _single_out(draft, order, lambda each: any(other["item_id"] == item["item_id"] for other in each["items"]))
    return f"my order with the {item['name'].lower()} ({options_phrase(item['options'])})"


@parts.finder(ORDER, hard=True)
def order_by_cost_rank(draft: Draft, order: Record) -> str:
    name, is_cheapest = draft.one(order["items"])["name"], draft.random.random() < 0.5
    draft.only(order, [draft.best(_orders(draft, lambda each: _has(each, name)), total, lowest=is_cheapest)])
    _read_orders(draft)
    return f"the order with the {'lowest' if is_cheapest else 'highest'} total among those with the {name.lower()}"


@parts.finder(ORDER, hard=True)
def order_by_destination(draft: Draft, order: Record) -> str:
    city = order["address"]["city"]
    _single_out(draft, order, lambda each: each["address"]["city"] == city)
    return f"{draft.say('the order addressed to', 'my order for', 'the one order whose address is in')} {city}"


@parts.finder(ORDER, hard=True)
def order_by_payment(draft: Draft, order: Record) -> str:
    id = (method := paid_with(draft, order))["id"]
    _single_out(draft, order, lambda each: any(line["payment_method_id"] == id for line in each["payment_history"]))
    return f"the order that I paid for with {payment_phrase(method)}"


@parts.group(ORDER)
def pending_orders(draft: Draft) -> tuple[list[Record], str]:
    _read_orders(draft)
    words = draft.say("each of my pending orders", "every order of mine that is pending", "each order still pending")
    return _orders(draft, lambda each: each["status"].startswith("pending")), words


@parts.group(ORDER)
def orders_over_a_total(draft: Draft) -> tuple[list[Record], str]:
    status, least = draft.one(("pending", "delivered")), draft.one((100, 150, 200, 250, 300))
    _read_orders(draft)
    found = _orders(draft, lambda each: each["status"].startswith(status) and total(each) > least)
    return found, f"each of my {status} orders that came to more than ${least}"


@parts.condition(ORDER)
def costs_more_than(draft: Draft, order: Named) -> tuple[bool, str]:
    limit = draft.one(each for each in range(50, 1500, 50) if 1 < abs(each - total(order)) < 80)
    return total(order) > limit, f"its total is over ${limit}"


@parts.condition(ORDER)
def ships_home(draft: Draft, order: Named) -> tuple[bool, str]:
    home = draft.get(USERS, draft.user["user_id"])["address"]
    return order["address"] == home, "it has the same address as my profile"


@parts.condition(ORDER)
def item_is_in_stock(draft: Draft, order: Named) -> tuple[bool, str]:
    item = draft.one(order["items"])
    variant = draft.read("get_item_details", item_id=item["item_id"])
    return variant["available"], f"the very same {item['name'].lower()} is still in stock"


@parts.finder(PRODUCT)
def product_by_name(draft: Draft, product: Record) -> str:
    draft.read("list_all_product_types")
    return f"the {product['name'].lower()}"


@parts.finder(PRODUCT, hard=True)
def product_in_an_order(draft: Draft, product: Record) -> str:
    def dearest(order: Record) -> Record:
        return Record(max(order["items"], key=lambda item: item["price"]))

    order = draft.pick(ORDER, lambda _, each: len(each["items"]) > 1 and dearest(each)["name"] == product["name"])
    draft.require(product["name"].lower() not in order.words)
    draft.best(order["items"], lambda item: item["price"])
    return f"the product that cost most in {order}"
