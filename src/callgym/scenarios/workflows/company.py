"""The seeded Stripe, Slack and GitHub worlds as one, with threads and billing files about Stripe's customers."""

from collections import Counter
from typing import Any

from callgym.apis.github import service as github
from callgym.apis.github.tasks import company as on_github
from callgym.apis.slack import service as slack
from callgym.apis.slack.tasks.workspace import Workspace
from callgym.apis.stripe import service as stripe
from callgym.apis.stripe.tasks import company as on_stripe
from callgym.apis.stripe.tasks.kinds import CHARGE, CUSTOMER, PLAN, SUBSCRIPTION, dollars, is_live, is_sale
from callgym.sim.state.world import World
from callgym.tasks.composer.dates import DAY
from callgym.tasks.people import customers

SERVICES = (stripe.service, slack.service, github.service)
BOOKINGS = "bookings.csv"


def _bargain(space: Workspace, sort: str, company: str, topic: str, most: int, **facts: Any) -> None:
    """A thread in #billing that ends on an amount below `most`, in cents, after others were proposed."""
    first, *others = amounts = space.random.sample(range(2000, most, 500), space.random.randint(2, 3))
    facts |= {"home": "billing", "about": f"about {topic}", "agreed": amounts[-1]}
    thread = space.thread(sort, company, f"on {topic}, I suggest {dollars(first)}.", **facts)
    for amount in others:
        space.reply(thread, space.random.choice(("Make it {}.", "On reflection, {}.")).format(dollars(amount)))
    space.reply(thread, space.random.choice(("Agreed.", f"Good, {dollars(first)} was off the mark. Go ahead.")))


def build_world(seed: str) -> tuple[World, dict[str, Any]]:
    account, facts = on_stripe.build_world(seed)
    # A message or a file gives only a company's name, so they are about those that have one account.
    counts = Counter(each["name"] for each in account[CUSTOMER.collection])
    companies = [each.company for each in customers(seed) if counts[each.company] == 1]
    space, seats = Workspace(seed, companies), []
    draw, space.days_back = space.random, 3
    for company in companies:
        id = account[CUSTOMER.collection].where("name", company)[0]["id"]
        _bargain(space, "discussion", company, f"the sum to settle with {company}", 40_000)
        sales = list(filter(is_sale, account[CHARGE.collection].where("customer", id)))
        for sale in sales:
            is_plain = [each["description"] for each in sales].count(sale["description"]) == 1
            if is_plain and not sale["amount_refunded"] and sale["created"] < account.now - 2 * DAY:
                topic = f'refunding part of "{sale["description"]}" to {company}'
                _bargain(space, "question", company, topic, sale["amount"], charge=sale["id"])
        if len(live := list(filter(is_live, account[SUBSCRIPTION.collection].where("customer", id)))) == 1:
            item, error = live[0]["items"][0], draw.choice((0, draw.randint(2, 9)))
            plan = account[PLAN.collection][item["price"]]["nickname"].split()[0].lower()
            seats.append((company, plan, item["quantity"] + error))
    bookings = [(company, draw.choice(on_stripe.SERVICES)) for company in draw.sample(companies, 6)]
    files = {on_github.ENTITLEMENTS: on_github.csv_text(("company", "plan", "seats"), seats)}
    code, on_hub = on_github.history(seed, files | {BOOKINGS: on_github.csv_text(("company", "service"), bookings)})
    messages, in_slack = space.history()
    collections = [each for service in SERVICES for each in service.collections.values()]
    facts |= {"slack": in_slack, "github": on_hub, "workflows": {company for company, _, _ in seats}}
    return World(collections, account.records() | messages | code), facts
