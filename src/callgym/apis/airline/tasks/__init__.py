"""Composed tasks for an airline's customer support."""

from callgym.apis.airline.service import service
from callgym.apis.airline.tasks.kinds import parts
from callgym.apis.airline.tasks.network import NOW, build_world
from callgym.tasks.composer.suite import api_suite

POLICY = f"""\
You work at an airline's service desk. It is {NOW:%Y-%m-%d %H:%M}, and all times are in one zone. The tools check \
money and seats but not these rules, so you must. Do not try what they forbid.

- Customers give their user id but rarely a whole reservation id, so look it up.
- Before you book, change or cancel, get the customer's approval of that very change.
- A change of flight or cabin costs or refunds the difference from the fares paid, and leaves the bags as they are.
- Free checked bags for each passenger: 0 in basic economy, 1 in economy and 2 in business, plus 1 if the customer is \
a silver member or 2 if a gold one. Each further bag costs $50. Insurance costs $30 a passenger.
- Report the totals that the customer is refunded, charged and given. Do not set one change against another."""

generator = api_suite(__name__, service, parts, build_world, POLICY, version=3, offers_all=True)
