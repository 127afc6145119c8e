"""What Stripe tasks are about, and the helpers that their parts share."""

from typing import Any

from callgym.apis.stripe.service import api
from callgym.apis.stripe.tasks.company import CADENCES, EXTRAS, PLANS, SERVICES
from callgym.sim.patterns import Anything
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Kind, Parts

basics = Parts()
"""The ways to name a customer, a plan and a coupon, which `onboarding` uses too."""
parts = Parts(basics)

_PLAN_KEYS = [f"{name.lower()}_{cadence}" for name in PLANS for cadence in CADENCES.values()]
_WAITING = ("requires_capture", "requires_confirmation")


def _kind(noun: str, of: api.Kind, tools: str, where: Any = None, note: str | None = None) -> Kind:
    """A kind, whose first tool is the one that lists it."""
    names = [f"stripe_{name}" for name in tools.split()]
    return Kind(noun, of.collection, where=where and (lambda _, each: where(each)), tools=names, note=note)


def is_live(subscription: Record) -> bool:
    return bool(subscription["status"] != "canceled")


def is_sale(charge: Record) -> bool:
    return bool(charge["amount_captured"] and charge["description"] in SERVICES)


CUSTOMER = _kind(
    "customer", api.CUSTOMER, "list_customers search_customers list_charges get_customer", note="description"
)
PLAN = _kind("plan", api.PRICE, "list_prices list_products", lambda each: each["lookup_key"] in _PLAN_KEYS)
SUBSCRIPTION = _kind("subscription", api.SUBSCRIPTION, "list_subscriptions get_subscription", is_live, "description")
CHARGE = _kind("charge", api.CHARGE, "list_charges get_charge", is_sale)
INVOICE = _kind("invoice", api.INVOICE, "list_invoices search_invoices", lambda each: each["status"] != "paid")
ITEM = _kind("invoice item", api.INVOICE_ITEM, "list_invoice_items", lambda each: each["description"] in EXTRAS)
INTENT = _kind("payment intent", api.PAYMENT_INTENT, "list_payment_intents", lambda each: each["status"] in _WAITING)


def status_is(*statuses: str) -> Any:
    return lambda _, record: record["status"] in statuses


def held(draft: Draft, kind: Kind | api.Kind, customer: str) -> list[Record]:
    """A customer's records of a kind, for a `when` or a rule."""
    return list(draft.world[kind.collection].where("customer", customer))


def is_subscribed(draft: Draft, customer: Record) -> bool:
    return any(map(is_live, held(draft, SUBSCRIPTION, customer["id"])))


def listed(draft: Draft, kind: Kind, test: Any = None, **filters: Any) -> Any:
    """Read every page of a kind's list, and return the records that have these fields and pass the test."""
    draft.read_pages(kind.tools[0], next_page, **filters)
    return draft.select(kind.collection, test, **filters)


def next_page(result: Record) -> dict[str, str] | None:
    return {"starting_after": result["data"][-1]["id"]} if result["has_more"] else None


def free(draft: Draft, kind: Kind | api.Kind, fields: str = "") -> None:
    """Accept any metadata, and any value of these harmless fields, in the records of a kind that the act adds."""
    draft.accept(kind.collection, dict.fromkeys(["metadata", *fields.split()], Anything()))


def dollars(cents: int) -> str:
    return f"${cents // 100:,}" if cents % 100 == 0 else f"${cents / 100:,.2f}"
