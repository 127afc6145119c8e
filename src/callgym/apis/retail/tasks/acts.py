"""What customers ask the shop to do or tell, and the rules that bear on it."""

from callgym.apis.retail.tasks.kinds import ORDER, PRODUCT, paid_with, parts, read_account, total
from callgym.sim.api.support_tools import HAND_OVER
from callgym.sim.checks import Answer
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.people import payment_phrase
from callgym.tasks.support import settle

_STATUS = (
    "order_status",
    "the order's status does not allow that cancellation, change, return or exchange.",
    "Only a pending order can be cancelled or changed. Only a delivered one can be returned or exchanged. Do not try "
    "what is not allowed.",
)
PENDING = Rule(*_STATUS, forbids=lambda _, order: order["status"] != "pending", may_try=False)
DELIVERED = Rule(*_STATUS, forbids=lambda _, order: order["status"] != "delivered", may_try=False)
IN_STOCK = Rule(
    "item_unavailable",
    "the item asked for is not an available variant.",
    "An item can be swapped only for an available variant of the same product.",
    may_try=False,
)
REFUND_METHOD = Rule(
    "refund_method",
    "the refund may not go to that payment method.",
    "The refund for a return goes to the method that paid or to the customer's gift card, and nowhere else.",
    may_try=False,
)
REINSTATEMENT = Rule(
    "reinstatement",
    "only a person can reinstate a cancelled order.",
    "A cancelled order can be reinstated only by a person, so hand such a request over, last of all, with just the "
    "order's id as the summary. Hand over nothing else.",
    forbids=lambda _, order: order["status"] == "cancelled",
    hands_over=HAND_OVER,
)

_REASONS = {
    "no longer needed": ("no longer needed", "I have no use for it now", "the need has passed"),
    "ordered by mistake": ("ordered by mistake", "I placed it by accident", "I never meant to order it"),
}


def _is_live(draft: Draft, order: Record) -> bool:
    return bool(order["status"] != "cancelled")


def _methods(draft: Draft) -> list[Record]:
    return list(draft.user["payment_methods"].values())


@parts.act(ORDER, when=_is_live, rules=[PENDING], each=True, refusable=True)
def cancel_order(draft: Draft, order: Named) -> str:
    reason = draft.one(_REASONS)
    draft.write("cancel_pending_order", order_id=order["order_id"], reason=reason)
    settle(draft, refund=total(order))
    why = draft.say(*_REASONS[reason])
    return draft.say(f"cancel {order} ({why})", f"call off {order} entirely ({why})", f"scrap all of {order} ({why})")


@parts.act(ORDER, when=_is_live, rules=[PENDING], each=True, joins=True, refusable=True)
def redirect_order(draft: Draft, order: Named) -> str:
    new, where = draft.value("address", order["address"])
    draft.write("modify_pending_order_address", order_id=order["order_id"], **new)
    return draft.say(f"send {order} to {where}", f"have {order} shipped to {where}", f"reroute {order} to {where}")


@parts.act(refusable=True)
def move_house(draft: Draft) -> str:
    new, where = draft.value("address", draft.user["address"])
    draft.write("modify_user_address", user_id=draft.user["user_id"], **new)
    words = draft.say("change the address on my profile", "set my default address", "update my account's own address")
    return f"{words} to {where}"


@parts.act(ORDER, when=_is_live, rules=[PENDING], joins=True, refusable=True)
def change_payment(draft: Draft, order: Named) -> str:
    others = [each for each in _methods(draft) if each != paid_with(draft, order)]
    method, how = draft.value("payment_method", total(order), others)
    draft.write("modify_pending_order_payment", order_id=order["order_id"], payment_method_id=method["id"])
    settle(draft, refund=total(order), charge=total(order))
    return draft.say("charge {} to {} instead", "move the payment for {} to {}", "put {} on {}").format(order, how)


def _refund_to(draft: Draft, order: Named) -> tuple[Record, str]:
    paid = paid_with(draft, order)
    is_allowed = not draft.breaks(REFUND_METHOD)
    method = draft.one(each for each in _methods(draft) if (each == paid or "balance" in each) == is_allowed)
    read_account(draft)
    return method, payment_phrase(method)


def _return(draft: Draft, order: Named, items: list[Record], method: Record) -> None:
    ids = [item["item_id"] for item in items]
    draft.write(
        "return_delivered_order_items", order_id=order["order_id"], item_ids=ids, payment_method_id=method["id"]
    )
    settle(draft, refund=sum(item["price"] for item in items))


@parts.act(ORDER, when=_is_live, rules=[DELIVERED, REFUND_METHOD], refusable=True)
def return_items(draft: Draft, order: Named) -> str:
    items = draft.random.sample(order["items"], draft.random.randint(1, len(order["items"])))
    (method, where), what = _refund_to(draft, order), " and ".join(f"the {item['name'].lower()}" for item in items)
    _return(draft, order, items, method)
    return draft.say(
        f"start a return of {what} from {order}, with the refund going to {where} or not at all",
        f"take back {what} from {order}, but only if the money goes to {where}",
        f"let me send back {what} in {order}, provided that you refund {where}",
    )


@parts.act(ORDER, when=_is_live, rules=[DELIVERED], each=True, refusable=True)
def return_by_price(draft: Draft, order: Named) -> str:
    which = draft.one(("everything", "the cheapest item", "the most expensive item"))
    items = order["items"]
    if which != "everything":
        items = [draft.best(items, lambda item: item["price"], lowest="cheapest" in which)]
    _return(draft, order, items, paid_with(draft, order))
    return draft.say(
        f"return {which} in {order}, refunded the way I paid",
        f"set up a return for {which} in {order}, to the original payment method",
        f"take back {which} from {order} and refund whatever paid for it",
    )


def _swap(draft: Draft, order: Named, tool: str) -> tuple[str, str]:
    """Swap one or two items. Returns the words for the swaps, and for how the difference is settled."""
    items = draft.random.sample(order["items"], min(len(order["items"]), draft.one((1, 1, 2))))
    wishes = [draft.value("variant", item, item is not items[0] or not draft.breaks(IN_STOCK)) for item in items]
    # With one of two out of stock, it would be open to argument whether to swap the other.
    draft.require(len(items) == 1 or not draft.breaks(IN_STOCK))
    difference = round(sum(new["price"] - old["price"] for old, (new, _) in zip(items, wishes, strict=True)), 2)
    draft.require(abs(difference) >= 0.5)
    method, how = draft.value("payment_method", difference, _methods(draft))
    ids = {"item_ids": [item["item_id"] for item in items], "new_item_ids": [new["item_id"] for new, _ in wishes]}
    draft.write(tool, order_id=order["order_id"], **ids, payment_method_id=method["id"])
    settle(draft, refund=max(-difference, 0), charge=max(difference, 0))
    swaps = (f"the {old['name'].lower()} for {wish}" for old, (_, wish) in zip(items, wishes, strict=True))
    return " and ".join(swaps), how


@parts.act(ORDER, when=_is_live, rules=[DELIVERED, IN_STOCK], refusable=True)
def exchange_items(draft: Draft, order: Named) -> str:
    swaps, how = _swap(draft, order, "exchange_delivered_order_items")
    return draft.say(
        f"arrange an exchange on {order}: {swaps}, with any difference on {how}",
        f"take {order}, which should have arrived, and exchange {swaps}, using {how} for the difference",
        f"do a post-delivery exchange for {order}, trading {swaps}, settled through {how}",
    )


@parts.act(ORDER, when=_is_live, rules=[PENDING, IN_STOCK], joins=True, refusable=True)
def modify_items(draft: Draft, order: Named) -> str:
    swaps, how = _swap(draft, order, "modify_pending_order_items")
    return draft.say(
        f"change {order} before it ships, swapping {swaps}, with any difference on {how}",
        f"catch {order} before dispatch and swap {swaps}, using {how} for the difference",
        f"amend {order} while it is unshipped, trading {swaps}, settled through {how}",
    )


@parts.act(ORDER, rules=[REINSTATEMENT])
def reinstate_or_tell_status(draft: Draft, order: Named) -> str:
    statuses = ("pending", "processed", "delivered", "cancelled")
    meaning = "The status of the order that they asked about."
    draft.answer(Answer("status", order["status"], meaning, choices=statuses), stands=True)
    return draft.say(
        f"tell me the status of {order}, and have it reinstated if it was cancelled",
        f"find out the status of {order}; if it has been cancelled, I want that undone",
        f"report the status of {order}, and get it restored should it be cancelled",
    )


@parts.act(ORDER, when=lambda _, order: order["fulfillments"])
def tell_tracking_id(draft: Draft, order: Named) -> str:
    id = order["fulfillments"][0]["tracking_id"][0]
    draft.answer(Answer("tracking_id", id, "The tracking id that they asked for."))
    return draft.say(
        f"tell me the tracking id of {order}",
        f"look up the tracking number for {order}",
        f"let me have the number with which I can track {order}",
    )


@parts.act(PRODUCT)
def count_variants(draft: Draft, product: Named) -> str:
    variants = draft.read("get_product_details", product_id=product["product_id"])["variants"].values()
    count = sum(each["available"] for each in variants)
    draft.require(1 < count < len(variants))
    draft.answer(Answer("in_stock", count, "How many variants are in stock."))
    return draft.say(
        f"tell me how many versions of {product} are in stock",
        f"count the variants of {product} that I can buy right now",
        f"let me know how many variants of {product} are available",
    )
