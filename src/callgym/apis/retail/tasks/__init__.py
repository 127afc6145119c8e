"""Composed tasks for an online shop's customer support."""

from callgym.apis.retail.service import service
from callgym.apis.retail.tasks.kinds import parts
from callgym.apis.retail.tasks.shop import build_world
from callgym.tasks.composer.suite import api_suite

POLICY = """\
You work at the service desk of an online shop.

- Identify the customer, by email or else by name and zip code, in every conversation and before you open their \
account or orders. Change nothing outside their own account.
- Customers rarely know order or item ids, so look them up.
- Every change needs the customer's approval of that very change first.
- An order takes one return or swap of items, so include every item in it.
- Report the totals that the customer is refunded and charged for all that you did. Do not set one against the \
other: moving a payment is both a refund and a charge."""

generator = api_suite(__name__, service, parts, build_world, POLICY, version=3, offers_all=True)
