"""Acts on customers, their cards and their one-off payments, and the rules that bear on them."""

from callgym.apis.stripe.service.api import DAY, PAYMENT_METHOD, REFUND
from callgym.apis.stripe.tasks import kinds
from callgym.apis.stripe.tasks.company import NEW_WORK
from callgym.apis.stripe.tasks.kinds import CHARGE, CUSTOMER, INTENT, SUBSCRIPTION, dollars, free, parts, status_is
from callgym.apis.stripe.tasks.values import new_card
from callgym.sim.checks import Answer
from callgym.sim.patterns import OneOf
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.texts import ExactText

REFUND_DAYS = 40
SUBSCRIBED = Rule(
    "customer_subscribed",
    "the customer still has a subscription.",
    "Never delete a customer who has a subscription that is not canceled.",
    forbids=kinds.is_subscribed,
)
DEFAULT_CARD = Rule("default_card", "it is the customer's default card.", "Never remove a customer's default card.")


def give_back(draft: Draft, customer: str, cents: int, charge: Record | None = None) -> None:
    """Refund a charge or, if there is none or it is too old, credit the customer."""
    age = (draft.world.now - charge["created"]) / DAY if charge else None
    draft.require(age is None or abs(age - REFUND_DAYS) > 2, "the charge is too near the limit")
    refund = cents if age and age < REFUND_DAYS else 0
    if charge and refund:
        draft.write("stripe_create_refund", charge=charge["id"], amount=cents)
        draft.accept(REFUND.collection, {"reason": OneOf(None, "requested_by_customer", "duplicate")})
        free(draft, REFUND)
    else:
        draft.write("stripe_adjust_customer_balance", customer=customer, amount=-cents, currency="usd")
    draft.offer("stripe_create_refund", "stripe_adjust_customer_balance")
    for name, part in (("refund", refund), ("credit", cents - refund)):
        draft.answer(Answer(f"{name}_usd", part / 100, f"In dollars, all you {name}ed.", needed=part > 0), adds=True)


@parts.act(CHARGE, joins=True)
def refund_charge(draft: Draft, charge: Named) -> str:
    percent = draft.one((100, 100, 100, 25, 40, 50, 75))
    give_back(draft, charge["customer"], charge["amount"] * percent // 100 - charge["amount_refunded"], charge)
    if percent == 100:
        return draft.say(f"refund all that is left of {charge}", f"fully refund {charge}", f"pay back {charge} in full")
    share = draft.say(f"{percent}% of it", f"{percent}% of what we charged", f"{percent}% of its original amount")
    return f"bring the total refunded on {charge} up to {share}"


@parts.act(CUSTOMER, joins=True)
def credit_customer(draft: Draft, customer: Named) -> str:
    cents, amount = draft.value("stripe.amount", customer["id"])
    give_back(draft, customer["id"], cents)
    return f"{draft.say('give', 'issue', 'grant')} {customer} a balance credit of {amount}"


@parts.act(CHARGE, joins=True)
def tag_charge(draft: Draft, charge: Named) -> str:
    order = f"PO-{draft.random.randrange(1000, 9999)}"
    draft.write("stripe_update_charge", charge=charge["id"], metadata={"po": order})
    draft.shown_by("stripe_list_charges", customer=charge["customer"])
    order = draft.given(order, "their purchase order number")
    return f'{draft.say("set", "update", "change")} the metadata key "po" on {charge} to {order}'


def _saved_card(draft: Draft, customer: str) -> tuple[Record, str]:
    draft.read("stripe_list_payment_methods", customer=customer)
    cards = draft.select(PAYMENT_METHOD.collection, customer=customer)
    card = draft.one(each for each in cards if not each["details"]["outcome"])
    return card, f"card ending in {card['details']['last4']}"


@parts.act(CUSTOMER)
def charge_card(draft: Draft, customer: Named) -> str:
    (card, which), text = _saved_card(draft, customer["id"]), ExactText(draft.one(NEW_WORK))
    cents, amount = draft.value("stripe.amount", customer["id"])
    payment = {"amount": cents, "currency": "usd", "customer": customer["id"], "payment_method": card["id"]}
    draft.write("stripe_create_payment_intent", **payment, description=text, confirm=True)
    draft.offer("stripe_confirm_payment_intent")
    free(draft, INTENT, "receipt_email capture_method confirmation_method setup_future_usage")
    free(draft, CHARGE, "receipt_email")
    which = "default card" if card["id"] == customer["default_payment_method"] else which
    what = f'a one-off payment of {amount}, with the description "{text.text}"'
    return f"use the {which} of {customer} to {draft.say('take', 'collect', 'charge')} {what}"


@parts.act(INTENT, when=status_is("requires_capture"))
def capture_hold(draft: Draft, intent: Named) -> str:
    less = draft.random.randrange(10, 100) * 100
    draft.write("stripe_capture_payment_intent", intent=intent["id"], amount_to_capture=intent["amount"] - less)
    return f"capture {intent}, {draft.say('less a discount of', 'but leave out', 'minus')} {dollars(less)}"


@parts.act(INTENT, when=status_is("requires_confirmation"))
def correct_and_confirm_intent(draft: Draft, intent: Named) -> str:
    cents, amount = draft.value("stripe.amount", intent["customer"])
    draft.write("stripe_update_payment_intent", intent=intent["id"], amount=cents)
    draft.write("stripe_confirm_payment_intent", intent=intent["id"])
    return f"{draft.say('change', 'correct', 'set')} the amount of {intent} to {amount} and confirm it"


def make_default(draft: Draft, customer: str, card: str) -> str:
    """Save a card as a customer's default, and return the placeholder for its id."""
    id = draft.write("stripe_attach_payment_method", payment_method=card, customer=customer).id
    draft.write("stripe_update_customer", customer=customer, invoice_settings={"default_payment_method": id})
    return id


@parts.act(CUSTOMER, joins=True)
def change_default_card(draft: Draft, customer: Named) -> str:
    card, words = new_card(draft, customer["id"])
    make_default(draft, customer["id"], card)
    return f"{draft.say('save', 'add', 'set up')} {words} as the default card of {customer}, keeping the old cards"


@parts.act(CUSTOMER, rules=[DEFAULT_CARD], refusable=True)
def remove_card(draft: Draft, customer: Named) -> str:
    card, which = _saved_card(draft, customer["id"])
    draft.require((card["id"] == customer["default_payment_method"]) == draft.breaks(DEFAULT_CARD))
    draft.write("stripe_detach_payment_method", payment_method=card["id"])
    return f"{draft.say('remove', 'detach', 'take away')} the {which} from {customer}"


@parts.act(CUSTOMER, rules=[SUBSCRIBED], refusable=True)
def delete_customer(draft: Draft, customer: Named) -> str:
    kinds.listed(draft, SUBSCRIPTION, customer=customer["id"])
    draft.write("stripe_delete_customer", customer=customer["id"])
    return draft.say(f"delete {customer} from Stripe", f"erase {customer} for good", f"permanently remove {customer}")
