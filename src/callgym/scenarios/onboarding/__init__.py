"""Create a customer, subscribe them to the right plan, and verify, in Larkspur Labs' Stripe account."""

from callgym.apis.stripe.service import service
from callgym.apis.stripe.tasks import ACCOUNT_RULES, DISTRACTORS, TODAY
from callgym.apis.stripe.tasks.company import build_world
from callgym.scenarios.onboarding.signups import parts
from callgym.tasks.composer import Composer

POLICY = f"""\
You sign customers up in the Stripe account of Larkspur Labs, a software company. {TODAY}

- Start each sign-up, even one that you will decline, by looking up the plan's price and looking for a customer with \
the contact's email address. Use that one if it exists, and never make a second.
- A customer's name is the company's, and its email is the contact's.
- A card that you are given becomes the customer's default for invoices. Leave any older cards on file.
- Read each new subscription back from Stripe, and report its status.
{ACCOUNT_RULES}"""

generator = Composer("onboarding", [service], parts, build_world, POLICY, distractors=DISTRACTORS, version=3)
