"""The acts that close or retire a record with one call, and the rule that bears on them."""

from typing import Any

from callgym.apis.stripe.service import service
from callgym.apis.stripe.tasks.kinds import INTENT, INVOICE, ITEM, PLAN, SUBSCRIPTION, parts, status_is
from callgym.sim.patterns import Anything, OneOf
from callgym.tasks.composer import Draft, Kind, Named, Rule

_LIMIT = Rule(
    "write_off_limit",
    "the invoice is too large to write off.",
    "Asked to write off an invoice, first look up its total. Never write off one of more than $1,500.",
    forbids=lambda _, invoice: invoice["total"] > 150_000,
)
_REASONS: dict[Kind, Any] = {
    INTENT: {"cancellation_reason": OneOf(None, "requested_by_customer", "abandoned")},
    SUBSCRIPTION: {"cancellation_details": Anything()},
}


def _add(kind: Kind, name: str, verbs: str, rest: str = "{}", fields: Any = (), **options: Any) -> None:
    """Add the act of one operation. Its clause is one of the `verbs` and the `rest`, where `{}` is the record."""

    def act(draft: Draft, record: Named) -> str:
        key = service.operations[tool := f"stripe_{name}"].signature.parameters["required"][0]
        draft.write(tool, **{key: record["id"]}, **dict(fields))
        draft.accept(kind.collection, _REASONS.get(kind, {}))
        if "customer" in record:
            draft.shown_by(kind.tools[0], customer=record["customer"])
        return f"{draft.say(*verbs.split('|'))} {rest.format(record)}"

    act.__name__ = name
    parts.act(kind, each=True, **options)(act)


_OPEN, _DRAFT, _LATER = status_is("open"), status_is("draft"), {"cancel_at_period_end": True}
_add(INVOICE, "void_invoice", "void|cancel|annul", when=_OPEN, refusable=True)
_add(INVOICE, "mark_invoice_uncollectible", "write off|mark|record", "{} as uncollectible", when=_OPEN, rules=[_LIMIT])
_add(INVOICE, "pay_invoice", "mark|record|log", "{} as paid by bank transfer", {"paid_out_of_band": True}, when=_OPEN)
_add(INVOICE, "finalize_invoice", "finalize|issue|finalise", "{} without emailing it", when=_DRAFT)
_add(INVOICE, "delete_invoice", "delete|throw away|discard", when=_DRAFT, refusable=True)
_add(ITEM, "delete_invoice_item", "delete|remove|get rid of", refusable=True)
_add(INTENT, "cancel_payment_intent", "cancel|call off|drop", "{} without taking any money")
_add(SUBSCRIPTION, "cancel_subscription", "cancel|end|terminate", "{} immediately, with no refund or proration")
_add(SUBSCRIPTION, "update_subscription", "cancel|end|stop", "{} at the end of its period", _LATER, joins=True)
_add(PLAN, "update_price", "archive|deactivate|retire", "the dollar price of {}", {"active": False})
