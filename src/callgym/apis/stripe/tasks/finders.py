"""Ways to single out a customer, a plan or a customer's record, to name several, and to ask about one first."""

from operator import itemgetter
from typing import Any

from callgym.apis.stripe.tasks import kinds
from callgym.apis.stripe.tasks.company import CADENCES, EXTRAS
from callgym.apis.stripe.tasks.kinds import CHARGE, CUSTOMER, INVOICE, ITEM, PLAN, SUBSCRIPTION, basics, dollars, parts
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Kind, Named
from callgym.tasks.composer.dates import date_of
from callgym.tasks.composer.parts import Part


def reserve(draft: Draft, *customers: str) -> None:
    """Keep other requests off these customers, whose balances, cards and pending items make order matter."""
    draft.claim(*(("stripe.customer", id) for id in customers))


def _namesakes(draft: Draft, customer: Record) -> Any:
    reserve(draft, customer["id"])
    draft.read("stripe_search_customers", query=f'name:"{customer["name"]}"')
    return draft.select(CUSTOMER.collection, name=customer["name"])


@basics.finder(CUSTOMER)
def customer_by_name(draft: Draft, customer: Record) -> str:
    draft.only(customer, _namesakes(draft, customer))
    return str(customer["name"])


@basics.finder(CUSTOMER)
def customer_by_contact(draft: Draft, customer: Record) -> str:
    name, contact = customer["name"], customer["metadata"]["contact"]
    draft.only(customer, [each for each in _namesakes(draft, customer) if each["metadata"]["contact"] == contact])
    return draft.say(f"{name} (contact: {contact})", f"{contact}'s account at {name}", f"{name} (c/o {contact})")


@basics.finder(CUSTOMER)
def customer_by_email(draft: Draft, customer: Record) -> str:
    reserve(draft, customer["id"])
    draft.read("stripe_list_customers", email=(email := customer["email"]))
    draft.only(customer, draft.select(CUSTOMER.collection, email=email))
    return draft.say(f"the customer {email}", f"{customer['name']} ({email})", f"the account under {email}")


@basics.finder(CUSTOMER, hard=True)
def customer_by_age(draft: Draft, customer: Record) -> str:
    accounts, is_older = _namesakes(draft, customer), draft.random.random() < 0.6
    draft.only(customer, [draft.best(accounts, lambda each: each["created"], lowest=is_older)])
    return f"the {'older' if is_older else 'newer'} account named exactly {customer['name']}"


@basics.finder(CUSTOMER, hard=True)
def customer_by_invoice(draft: Draft, customer: Record) -> str:
    draft.require(draft.random.random() < 0.3, "it suits nearly everyone, and would crowd the other finders out")
    words = invoice_by_number(draft, draft.one(kinds.held(draft, INVOICE, customer["id"])))
    draft.read("stripe_get_customer", customer=customer["id"])
    return f"the customer who got {words}"


@parts.finder(INVOICE)
def invoice_by_number(draft: Draft, invoice: Record) -> str:
    draft.require(number := invoice["number"])
    reserve(draft, invoice["customer"])
    draft.offer(*INVOICE.tools)
    draft.read("stripe_search_invoices", query=f'number:"{number}"')
    return f"invoice {number}"


def among_own(draft: Draft, kind: Kind, record: Record, aspect: Any, *, alone: bool = True) -> tuple[Named, Any]:
    """Find a record's customer, and those of their records that are like it in an aspect. Failed ones do not count."""
    alike = kinds.held(draft, kind, id := record["customer"])
    alike = [each for each in alike if aspect(each) == aspect(record) and each.get("status") != "failed"]
    draft.require((alike == [record]) == alone)
    owner = draft.find(CUSTOMER, draft.world[CUSTOMER.collection][id])
    kinds.listed(draft, kind, lambda each: aspect(each) == aspect(record), customer=id)
    return owner, alike


def _add_finders(kind: Kind, to: str, amount: str) -> None:
    def by_description(draft: Draft, record: Record) -> str:
        draft.require(text := record["description"])
        return f'the "{text}" {kind.noun} {to} {among_own(draft, kind, record, itemgetter("description"))[0]}'

    def by_amount(draft: Draft, record: Record) -> str:
        return f"the {dollars(record[amount])} {kind.noun} {to} {among_own(draft, kind, record, itemgetter(amount))[0]}"

    def by_date(draft: Draft, record: Record) -> str:
        owner, _ = among_own(draft, kind, record, lambda each: date_of(each["created"]))
        return f"the {kind.noun} created on {date_of(record['created'])} for {owner}"

    def by_size(draft: Draft, record: Record) -> str:
        owner, alike = among_own(draft, kind, record, lambda _: True, alone=False)
        is_least = record[amount] == min(each[amount] for each in alike)
        draft.only(record, [draft.best(alike, itemgetter(amount), lowest=is_least)])
        return f"the {'smallest' if is_least else 'largest'} {kind.noun} on record for {owner}"

    for finder in (by_description, by_amount, by_date, by_size):
        finder.__name__ = f"{kind.noun.replace(' ', '_')}_{finder.__name__}"
        parts.finder(kind, hard=finder in (by_date, by_size))(finder)


_add_finders(CHARGE, "to", "amount")
_add_finders(INVOICE, "to", "total")
_add_finders(ITEM, "for", "amount")
_add_finders(kinds.INTENT, "for", "amount")


@parts.finder(CHARGE)
def repeated_charge(draft: Draft, charge: Record) -> str:
    owner, alike = among_own(draft, CHARGE, charge, itemgetter("description"), alone=False)
    return f'the {"earlier" if charge == alike[0] else "later"} successful "{charge["description"]}" charge to {owner}'


def price_of(draft: Draft, subscription: Record) -> Record:
    return draft.world[PLAN.collection][subscription["items"][0]["price"]]


@parts.finder(SUBSCRIPTION)
def subscription_by_customer(draft: Draft, subscription: Record) -> str:
    return f"the subscription of {among_own(draft, SUBSCRIPTION, subscription, kinds.is_live)[0]}"


@parts.finder(SUBSCRIPTION)
def subscription_by_plan(draft: Draft, subscription: Record) -> str:
    owner, _ = among_own(draft, SUBSCRIPTION, subscription, lambda each: kinds.is_live(each) and each["items"][0])
    return f"the {price_of(draft, subscription)['nickname'].split()[0]} subscription of {owner}"


@parts.finder(SUBSCRIPTION, hard=True)
def subscription_by_invoice(draft: Draft, subscription: Record) -> str:
    words = invoice_by_number(draft, draft.one(draft.select(INVOICE.collection, subscription=subscription["id"])))
    draft.read("stripe_get_subscription", subscription_exposed_id=subscription["id"])
    return f"the subscription billed on {words}"


def current_price(draft: Draft, product: str, interval: str) -> Record:
    """Look up a product's active price in dollars."""
    draft.offer(*PLAN.tools)
    draft.read("stripe_list_prices", recurring={"interval": interval})
    prices = draft.select(PLAN.collection, itemgetter("active"), nickname=f"{product} {CADENCES[interval]}")
    return Record(next(each for each in prices if each["currency"] == "usd"))


@basics.finder(PLAN)
def plan_by_name(draft: Draft, price: Record) -> str:
    name, cadence = price["nickname"].split()
    current_price(draft, name, price["recurring"]["interval"])
    return draft.say(f"the {cadence} {name} plan", f"the {name} plan (billed {cadence})", f"our {name} {cadence} plan")


@parts.group(INVOICE)
def invoices_of_a_customer(draft: Draft) -> tuple[list[Record], str]:
    invoice = draft.sample(INVOICE, lambda _, each: not each["subscription"])
    owner, found = among_own(draft, INVOICE, invoice, itemgetter("status"), alone=False)
    return found, f"each {invoice['status']} invoice to {owner}"


@parts.group(ITEM)
def pending_items_over_an_amount(draft: Draft) -> tuple[list[Record], str]:
    text, least = draft.one(EXTRAS), draft.one((5200, 10200, 15200, 20200))
    draft.read_pages("stripe_list_invoice_items", kinds.next_page, pending=True)
    found = draft.select(ITEM.collection, lambda each: each["amount"] > least, description=text, invoice=None)
    reserve(draft, *(each["customer"] for each in found))
    return found, f'each pending "{text}" invoice item of more than {dollars(least)} (whoever the customer)'


@parts.condition(CUSTOMER)
def has_an_open_invoice(draft: Draft, customer: Named) -> tuple[bool, str]:
    return bool(kinds.listed(draft, INVOICE, customer=customer["id"], status="open")), "they have an open invoice"


@parts.condition(SUBSCRIPTION)
def has_more_seats_than(draft: Draft, subscription: Named) -> tuple[bool, str]:
    limit = draft.one((10, 15, 20))
    return subscription["items"][0]["quantity"] > limit, f"it has more than {limit} seats"


@parts.condition(INVOICE)
def invoice_is_old(draft: Draft, invoice: Named) -> tuple[bool, str]:
    date = draft.one(("2025-12-15", "2025-12-24", "2026-01-01"))
    draft.require(all(each.name != "invoice_by_date" for each in draft.entries(Part)), "the words would settle it")
    return str(date_of(invoice["created"])) < date, f"it was created before {date}"
