"""Ways in which a request gives an amount, a card, a coupon or terms of payment."""

from callgym.apis.stripe.service.api import COUPON, DAY, PAYMENT_METHOD
from callgym.apis.stripe.service.views.catalogue import is_redeemable
from callgym.apis.stripe.tasks.company import CARDS
from callgym.apis.stripe.tasks.kinds import INVOICE, basics, dollars, held, listed, parts
from callgym.tasks.composer import Draft
from callgym.tasks.composer.dates import date_of


@parts.value("stripe.amount")
def stated_amount(draft: Draft, customer: str) -> tuple[int, str]:
    cents = draft.random.randrange(40, 900) * 50 + 25 * draft.one((0, 0, 1))
    return cents, draft.given(dollars(cents), "the amount that I agreed with them")


@parts.value("stripe.amount", hard=True)
def share_of_paid_invoices(draft: Draft, customer: str) -> tuple[int, str]:
    percent, paid = draft.one((5, 10, 15, 20)), listed(draft, INVOICE, customer=customer, status="paid")
    draft.require((total := sum(each["total"] for each in paid)) and len(paid) > 1)
    return total * percent // 100, f"{percent}% of what that customer's paid invoices add up to"


def new_card(draft: Draft, customer: str = "") -> tuple[str, str]:
    """A test card that the customer does not have on file."""
    saved = [each["details"]["last4"] for each in held(draft, PAYMENT_METHOD, customer)]
    card = draft.one(name for name, last4 in CARDS.items() if last4 not in saved)
    return card, draft.given(card, "the payment method id that they sent me")


@basics.value("stripe.coupon")
def coupon_by_name(draft: Draft) -> tuple[str, str]:
    draft.read("stripe_list_coupons")
    coupon = draft.one(each for each in draft.select(COUPON.collection) if is_redeemable(draft.world, each))
    return coupon["id"], f'the valid coupon named "{coupon["name"]}"'


@parts.value("stripe.terms")
def net_terms(draft: Draft) -> tuple[int, str]:
    days = draft.one((7, 14, 21, 45, 60))
    return days, draft.say(f"due in {days} days", f"on net {days} terms", f"payable within {days} days")


@parts.value("stripe.terms", hard=True)
def terms_by_date(draft: Draft) -> tuple[int, str]:
    days = draft.random.randint(33, 75)
    return days, f"due on {date_of(draft.world.now + days * DAY)}"
