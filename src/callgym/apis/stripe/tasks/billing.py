"""Acts on subscriptions and on the price list, and the rule that bears on them."""

from typing import Any

from callgym.apis.stripe.service.api import PRODUCT
from callgym.apis.stripe.tasks.company import ADD_ONS
from callgym.apis.stripe.tasks.finders import current_price, price_of
from callgym.apis.stripe.tasks.kinds import INVOICE, PLAN, SUBSCRIPTION, dollars, free, listed, parts, status_is
from callgym.apis.stripe.tasks.payments import make_default
from callgym.apis.stripe.tasks.values import new_card
from callgym.sim.patterns import OneOf
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.texts import ExactText

PAST_DUE = Rule(
    "subscription_past_due",
    "the subscription is past due.",
    "Do not change the plan, seats, add-ons or coupons of a subscription that is past due.",
    forbids=status_is("past_due"),
)
_amending = parts.act(SUBSCRIPTION, when=status_is("active", "past_due"), rules=[PAST_DUE], joins=True)


def _amend(draft: Draft, tool: str, /, **arguments: Any) -> str:
    """Change a subscription's items, and return the words for how that is prorated."""
    is_prorated = draft.random.random() < 0.4
    draft.write(tool, **arguments, **{} if is_prorated else {"proration_behavior": "none"})
    draft.offer("stripe_update_subscription", "stripe_update_subscription_item")
    return "prorated onto the next invoice" if is_prorated else "without proration"


@_amending
def change_seats(draft: Draft, subscription: Named) -> str:
    seats = subscription["items"][0]["quantity"]
    more = draft.one(each for each in range(max(-6, 1 - seats), 13) if abs(each) > 1)
    how = _amend(draft, "stripe_update_subscription_item", item=subscription["item_ids"][0], quantity=seats + more)
    change = f"{abs(more)} {'more' if more > 0 else 'fewer'} seats"
    return f"{draft.say('change', 'resize', 'adjust')} {subscription} to have {change}, {how}"


@_amending
def change_plan(draft: Draft, subscription: Named) -> str:
    old, item = price_of(draft, subscription), subscription["items"][0]
    new = draft.pick(PLAN, lambda _, each: each != old and each["recurring"] == old["recurring"])
    change = {"item": subscription["item_ids"][0], "price": new["id"], "quantity": item["quantity"]}
    move = f"{subscription} to {new}, keeping its seats, {_amend(draft, 'stripe_update_subscription_item', **change)}"
    return draft.say(f"move {move}", f"switch {move}", f"migrate {move}")


@_amending
def change_add_on(draft: Draft, subscription: Named) -> str:
    if len(subscription["items"]) > 1:
        how = _amend(draft, "stripe_delete_subscription_item", item=subscription["item_ids"][1])
        name = draft.world[PLAN.collection][subscription["items"][1]["price"]]["nickname"].rpartition(" ")[0]
        return f"{draft.say('remove', 'drop', 'cut')} the {name} add-on from {subscription}, {how}"
    price = current_price(draft, name := draft.one(ADD_ONS), price_of(draft, subscription)["recurring"]["interval"])
    how = _amend(draft, "stripe_create_subscription_item", subscription=subscription["id"], price=price["id"])
    return f"{draft.say('add', 'attach', 'append')} one {name} add-on to {subscription}, {how}"


# It does not join: a coupon changes what is prorated, so the order would show.
@parts.act(SUBSCRIPTION, rules=[PAST_DUE])
def apply_coupon(draft: Draft, subscription: Named) -> str:
    id, coupon = draft.value("stripe.coupon")
    draft.write("stripe_update_subscription", subscription_exposed_id=subscription["id"], discounts=[{"coupon": id}])
    return f"{draft.say('apply', 'add', 'attach')} {coupon} to {subscription}"


@parts.act(SUBSCRIPTION, when=status_is("past_due"))
def recover_subscription(draft: Draft, subscription: Named) -> str:
    card, words = new_card(draft, customer := subscription["customer"])
    listed(draft, INVOICE, customer=customer, status="open")
    id = make_default(draft, customer, card)
    draft.write("stripe_pay_invoice", invoice=subscription["latest_invoice"])
    draft.accept(SUBSCRIPTION.collection, {"default_payment_method": OneOf(None, id)})
    what = f"the failed renewal of {subscription} with {words}, saved as the customer's default beside their old cards"
    return draft.say(f"collect {what}", f"retry {what}", f"pay {what}")


@parts.act()
def launch_product(draft: Draft) -> str:
    name, cents = ExactText(draft.one(("Audit Log", "Data Export", "Custom Domain"))), draft.random.randint(9, 90) * 100
    draft.claim("stripe.new_product")
    terms = {"unit_amount": cents, "currency": "usd", "recurring": {"interval": "month"}}
    draft.write("stripe_create_price", product=draft.write("stripe_create_product", name=name).id, **terms)
    free(draft, PRODUCT, "description default_price")
    free(draft, PLAN, "nickname lookup_key")
    cost = draft.given(dollars(cents), "the figure that I decided on")
    return f'{draft.say("create", "add", "set up")} a product named "{name.text}" with a monthly price of {cost}'


@parts.act(refusable=True)
def retire_product(draft: Draft) -> str:
    draft.read("stripe_list_products")
    product = draft.one(draft.select(PRODUCT.collection, lambda each: each["name"].endswith("Beta")))
    verb, tool, fields = draft.one((("delete", "delete", {}), ("archive", "update", {"active": False})))
    draft.write(f"stripe_{tool}_product", id=product["id"], **fields)
    return f'{verb} {draft.say("the product", "our product named", "the unlaunched product")} "{product["name"]}"'


@parts.act(refusable=True)
def delete_coupon(draft: Draft) -> str:
    id, coupon = draft.value("stripe.coupon")
    draft.write("stripe_delete_coupon", coupon=id)
    return f"{draft.say('delete', 'get rid of', 'erase')} {coupon}"
