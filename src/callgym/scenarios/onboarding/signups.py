"""The parts of sign-up tasks, which differ in who the customer is, how they pay, and what they get."""

from functools import partial
from typing import Any

from callgym.apis.stripe.tasks import kinds
from callgym.apis.stripe.tasks.company import ADD_ONS
from callgym.apis.stripe.tasks.finders import among_own, current_price, reserve
from callgym.apis.stripe.tasks.kinds import CUSTOMER, PLAN, SUBSCRIPTION, free, is_live
from callgym.apis.stripe.tasks.payments import change_default_card, make_default
from callgym.apis.stripe.tasks.values import new_card
from callgym.sim.checks import Answer, Attempt, Holds
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named, Parts, Rule
from callgym.tasks.people import Customer

parts = Parts(kinds.basics)
parts.act(CUSTOMER, hard=True)(change_default_card)

ONE_SUBSCRIPTION = Rule(
    "already_subscribed",
    "the customer has a subscription already.",
    "Do not sign up a customer who has a subscription that is not canceled, and do not save their card either.",
)
NO_TRIAL = Rule(
    "plan_has_no_trial",
    "that plan has no trial.",
    "The Business plan has no trial. Asked for one, create nothing for that company.",
    forbids=lambda _, plan: plan["nickname"].startswith("Business"),
)
_STATUSES = ("incomplete", "incomplete_expired", "trialing", "active", "past_due", "canceled", "unpaid", "paused")
_SAVING = ("stripe_create_customer", "stripe_attach_payment_method", "stripe_update_customer")
_LOOK_UPS = ("stripe_list_customers", "stripe_search_customers")


@parts.finder(PLAN)
def plan_by_cost(draft: Draft, price: Record) -> str:
    current_price(draft, price["nickname"].split()[0], interval := price["recurring"]["interval"])
    return f"the plan that costs {kinds.dollars(price['unit_amount'])} a seat per {interval}"


@parts.finder(PLAN, hard=True)
def plan_of_a_customer(draft: Draft, price: Record) -> str:
    subscription = draft.sample(SUBSCRIPTION, lambda _, each: each["items"][0]["price"] == price["id"])
    owner, _ = among_own(draft, SUBSCRIPTION, subscription, is_live)
    draft.offer(*SUBSCRIPTION.tools)
    return f"the same plan and billing interval as {owner} (without any add-on of theirs)"


@parts.value("onboarding.order")
def seats_only(draft: Draft, plan: Named) -> tuple[dict[str, Any], str]:
    seats = draft.random.randint(2, 60)
    return {"items": [{"price": plan["id"], "quantity": seats}]}, f"{seats} seats of {plan}"


@parts.value("onboarding.order", hard=True)
def order_with_a_coupon(draft: Draft, plan: Named) -> tuple[dict[str, Any], str]:
    (order, words), (id, coupon) = seats_only(draft, plan), draft.value("stripe.coupon")
    return {**order, "discounts": [{"coupon": id}]}, f"{words}, with {coupon} from the start"


@parts.value("onboarding.order", hard=True)
def order_with_an_add_on(draft: Draft, plan: Named) -> tuple[dict[str, Any], str]:
    (order, words), name = seats_only(draft, plan), draft.one(ADD_ONS)
    order["items"].append({"price": current_price(draft, name, plan["recurring"]["interval"])["id"]})
    return order, f"{words}, with one {name} add-on, billed as often, on the same subscription from the start"


def _contact(draft: Draft, *, may_exist: bool = False) -> tuple[Customer, str]:
    """Draw who signs up, and look for them. Returns them, and their id if they are a customer already."""
    who, id, is_subscribed = draft.one(draft.facts["stripe"]["prospects"]), "", draft.breaks(ONE_SUBSCRIPTION)
    if is_subscribed or (may_exist and draft.random.random() < 0.4):
        old = draft.sample(CUSTOMER, lambda _, each: kinds.is_subscribed(draft, each) == is_subscribed)
        who, id = Customer(old["metadata"]["contact"], old["name"], old["email"]), old["id"]
    reserve(draft, id or who.email)
    draft.claim(("onboarding.company", who.company))
    draft.read("stripe_list_customers", email=who.email)
    draft.must(Holds(partial(_looked_first, who.email), f"{who.email} is looked up first", kind="called"))
    if id:
        kinds.listed(draft, SUBSCRIPTION, customer=id)
    return who, id


def _looked_first(email: str, attempt: Attempt) -> bool:
    calls = (call for call in attempt.calls if call.changes or (call.ok and call.tool in _LOOK_UPS))
    return next((not call.changes for call in calls if email in call.arguments.lower()), False)


def _is_read_back(email: str, attempt: Attempt) -> bool:
    customers = [each["id"] for each in attempt.world[CUSTOMER.collection].where("email", email)]
    held = [each for id in customers for each in attempt.world[SUBSCRIPTION.collection].where("customer", id)]
    signs = [f'"id":"{each["id"]}"' for each in held if is_live(each)]
    return any(call.ok and not call.writes and sign in (call.result or "") for call in attempt.calls for sign in signs)


def _sign_up(draft: Draft, plan: Named, who: Customer, id: str, card: str = "", **terms: Any) -> str:
    """Make the customer if they are new, subscribe them, email any first invoice, and read the subscription back."""
    order, what = draft.value("onboarding.order", plan)
    if id:
        make_default(draft, id, card)
    else:
        paying = {"payment_method": card, "invoice_settings": {"default_payment_method": card}} if card else {}
        id = draft.write("stripe_create_customer", name=who.company, email=who.email, **paying).id
        free(draft, CUSTOMER, "description business_name individual_name")
    subscription = draft.write("stripe_create_subscription", customer=id, **order, **terms)
    # Any card but the right one shows in the first charge.
    free(draft, SUBSCRIPTION, "description default_payment_method")
    if "days_until_due" in terms:
        draft.write("stripe_send_invoice", invoice=subscription.at("latest_invoice"))
    draft.read("stripe_get_subscription", subscription_exposed_id=subscription.id)
    if not draft.breaks(ONE_SUBSCRIPTION) and not draft.breaks(NO_TRIAL):
        draft.must(Holds(partial(_is_read_back, who.email), f"{who.company}'s subscription is read", kind="called"))
    name, status = who.company.lower().replace(" ", "_"), "trialing" if "trial_period_days" in terms else "active"
    draft.answer(Answer(f"{name}_status", status, f"Of {who.company}'s new subscription.", choices=_STATUSES))
    draft.offer(*CUSTOMER.tools, *SUBSCRIPTION.tools, *_SAVING)
    return draft.say(
        f"sign up {who.company} (contact: {who.name}, {who.email}) for {what}",
        f"get {who.company} ({who.email}) started on {what}",
        f"onboard {who.company}, whose contact's email is {who.email}, with {what}",
    )


@parts.act(PLAN, rules=[ONE_SUBSCRIPTION])
def card_signup(draft: Draft, plan: Named) -> str:
    """The words do not show whether the customer is new, is coming back, or has a subscription."""
    who, id = _contact(draft, may_exist=True)
    card, words = new_card(draft, id)
    return f"{_sign_up(draft, plan, who, id, card)}, {draft.say('paying with', 'charged to', 'to be paid by')} {words}"


@parts.act(PLAN, rules=[NO_TRIAL])
def trial_signup(draft: Draft, plan: Named) -> str:
    days = draft.one((7, 10, 14, 21, 30))
    trial = draft.say(f"a free trial of {days} days", f"{days} trial days", f"a {days}-day trial")
    return f"{_sign_up(draft, plan, *_contact(draft), trial_period_days=days)}, beginning with {trial} and no card"


@parts.act(PLAN)
def invoiced_signup(draft: Draft, plan: Named) -> str:
    days = draft.one((14, 30, 45, 60))
    words = _sign_up(draft, plan, *_contact(draft), collection_method="send_invoice", days_until_due=days)
    terms = draft.say(f"due in {days} days", f"on net {days} terms", f"payable within {days} days")
    return f"{words}, with invoices that are {terms}, and email them the first one now"
