"""Create a customer, subscribe them to the right plan, and verify, in Larkspur Labs' Stripe account."""

from dataclasses import replace

from callgym.apis.stripe import tasks as stripe
from callgym.scenarios.onboarding.signups import parts

POLICY = f"""\
You sign customers up in the Stripe account of Larkspur Labs, a software company. {stripe.TODAY}

- Start each sign-up, even one that you will decline, by looking up the plan's price and looking for a customer with \
the contact's email address. Use that one if it exists, and never make a second.
- A customer's name is the company's, and its email is the contact's.
- A card that you are given becomes the customer's default for invoices. Leave any older cards on file.
- Read each new subscription back from Stripe, and report its status.
{stripe.ACCOUNT_RULES}"""

generator = replace(stripe.generator, name="onboarding", parts=parts, policy=POLICY, version=3)
