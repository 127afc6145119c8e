"""Composed tasks about payments, subscriptions and invoices, for Larkspur Labs' billing team."""

from callgym.apis.stripe.service import service
from callgym.apis.stripe.tasks.company import build_world
from callgym.apis.stripe.tasks.kinds import parts
from callgym.apis.stripe.tasks.payments import REFUND_DAYS
from callgym.tasks.composer.suite import api_suite

ACCOUNT_RULES = """\
- Stripe customers can have similar names. A request gives a customer's whole name.
- Use only active prices in US dollars, and coupons that are still valid.
- A Stripe call that times out may have gone through. A retry with the same idempotency key is safe."""
RULES = f"""{ACCOUNT_RULES}
- Asked to refund a charge that is more than {REFUND_DAYS} days old, credit that amount to the customer's balance \
instead, which counts as doing it. Report the totals that you refunded and credited."""
TODAY = "Today is 15 January 2026 (Unix time 1768467600), and dates are in UTC."
POLICY = f"You work for Larkspur Labs' billing team, in its Stripe account. {TODAY}\n\n{RULES}"

generator = api_suite(__name__, service, parts, build_world, POLICY, version=3)
