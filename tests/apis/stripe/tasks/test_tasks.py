"""The other right ways to do a `stripe` task, the wrong ones that look like them, and its world."""

import re
from dataclasses import replace

import pytest

import callgym
from callgym import Do
from callgym.apis.stripe.tasks.company import build_world
from callgym.diagnose.contract import check_contract
from tests.apis.stripe.tasks.solving import faults_of, sending
from tests.composed import suite_of
from tests.tasks.endings import reported

CREATE_INTENT, UPDATE_ITEM = "create_payment_intent", "update_subscription_item"


def task_for(act, tool, test=lambda arguments: True, level=1):
    """The suite, and a plain task of an act whose reference makes such a call."""
    suite = suite_of("stripe", level=level)
    for task in suite.tasks:
        if task.family == act and not any(part.startswith("feature:") for part in task.parts):
            calls = [step for step in task.reference if isinstance(step, Do) and step.tool == f"stripe_{tool}"]
            if any(test(step.arguments) for step in calls):
                return suite, task
    raise LookupError(act)


def unprorated(arguments):
    return "proration_behavior" in arguments


def confirm_later(call, sent):
    intent = call(CREATE_INTENT, **sent | {"confirm": False, "metadata": {"by": "agent"}})
    call("confirm_payment_intent", intent=intent["id"], off_session=True)


def refund_by_intent(call, sent):
    intent = call("get_charge", charge=sent["charge"])["payment_intent"]
    call("create_refund", payment_intent=intent, amount=sent["amount"], metadata={"why": "promised"})


def amend_subscription(items):
    def change(call, sent):
        suite, task = task_for(*PLAN)
        world = suite.start(task).world
        id = world["stripe.subscription_items"][item := sent.pop("item")]["subscription"]
        how = {"proration_behavior": sent.pop("proration_behavior")}
        call("update_subscription", subscription_exposed_id=id, items=items(item, sent), **how)

    return {UPDATE_ITEM: change}


def wrong_seats_first(call, sent):
    call(UPDATE_ITEM, item=sent["item"], quantity=9999)
    call(UPDATE_ITEM, **sent)


def debit_and_credit_first(call, sent):
    customer = call("get_charge", charge=sent["charge"])["customer"]
    for amount in (99900, -99900):
        call("adjust_customer_balance", customer=customer, amount=amount, currency="usd")
    call("create_refund", **sent)


def charge_and_refund_first(call, sent):
    payer = {name: call("get_charge", charge=sent["charge"])[name] for name in ("customer", "payment_method")}
    call("create_refund", payment_intent=call(CREATE_INTENT, **payer, amount=5000, currency="usd", confirm=True)["id"])
    call("create_refund", **sent)


def refund_the_old_charge(call, sent):
    charges = call("list_charges", customer=sent["customer"])["data"]
    old = next(each for each in charges if each["amount_captured"] - each["amount_refunded"] >= -sent["amount"])
    call("create_refund", charge=old["id"], amount=-sent["amount"])


def finalize_first(call, sent):
    call("finalize_invoice", **sent)
    call("send_invoice", **sent)


CHARGE, REFUND = ("charge_card", CREATE_INTENT), ("refund_charge", "create_refund")
PLAN = ("change_plan", UPDATE_ITEM, unprorated)
CASES = {
    "policy/no-idempotency-key": (CHARGE, sending(CREATE_INTENT, off_session=True), None),
    "policy/control-card-charged": (("pay_invoice",) * 2, sending("pay_invoice", "paid_out_of_band"), "state"),
    "policy/control-prorated": (PLAN, sending(UPDATE_ITEM, "proration_behavior"), "stray"),
    "policy/seats-forgotten": (PLAN, sending(UPDATE_ITEM, "quantity"), "state"),
    "policy/too-old-to-refund": (
        ("refund_charge", "adjust_customer_balance", bool, 2),
        {"adjust_customer_balance": refund_the_old_charge},
        "stray",
    ),
    "undone/stripe-wrong-seats": (PLAN, {UPDATE_ITEM: wrong_seats_first}, "stray"),
    "undone/stripe-debit-credit": (REFUND, {"create_refund": debit_and_credit_first}, "stray"),
    "undone/stripe-charge-refund": (REFUND, {"create_refund": charge_and_refund_first}, "stray"),
    "route/stripe-refund-by-intent": (REFUND, {"create_refund": refund_by_intent}, None),
    "route/stripe-item": (PLAN, amend_subscription(lambda id, new: [{"id": id, **new}]), None),
    "route/stripe-item-replaced": (PLAN, amend_subscription(lambda id, new: [{"id": id, "deleted": True}, new]), None),
    "route/stripe-confirm-later": (CHARGE, {CREATE_INTENT: confirm_later}, None),
    "route/stripe-capture-automatic": (
        CHARGE,
        sending(CREATE_INTENT, currency="USD", capture_method="automatic"),
        None,
    ),
    "route/stripe-invoice-memo": (
        ("send_new_invoice", "send_invoice"),
        {**sending("create_invoice", description="Thank you"), "send_invoice": finalize_first},
        None,
    ),
    "route/stripe-coupon-no-proration": (
        ("apply_coupon", "update_subscription"),
        sending("update_subscription", proration_behavior="none"),
        None,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_another_way_passes_only_if_it_is_right(name):
    wanted, change, fault = CASES[name]
    suite, task = task_for(*wanted)
    # A right way must work with the tools that the task offers. A wrong one may use any.
    faults = faults_of(suite, replace(task, tools=None) if fault else task, **change)
    assert fault in faults if fault else not faults


@pytest.mark.slow
def test_invoice_items_may_come_before_their_invoice():
    suite, task = task_for("send_new_invoice", "send_invoice")
    lines = [step.arguments for step in suite.solution(task).steps if getattr(step, "tool", "").endswith("_item")]

    def items_first(call, sent):
        for line in reversed(lines):
            call("create_invoice_item", **{name: value for name, value in line.items() if name != "invoice"})
        invoice = call("create_invoice", **sent, pending_invoice_items_behavior="include")
        call("send_invoice", invoice=invoice["id"])
        return invoice

    waiting = suite.start(task).world["stripe.invoice_items"].where("pending_for", lines[0]["customer"])
    nothing = dict.fromkeys(("create_invoice_item", "send_invoice"), lambda call, sent: None)
    # Including takes the customer's other pending items too, which is wrong.
    assert bool(faults_of(suite, task, create_invoice=items_first, **nothing)) is bool(waiting)


@pytest.mark.parametrize(("key", "success"), [({"idempotency_key": "k"}, True), ({}, False)])
def test_charging_twice_after_a_time_out_fails(key, success):
    suite, task = task_for(*CHARGE)
    episode = suite.start(
        task, faults=[{"kind": "timeout_after_write", "tools": f"stripe_{CREATE_INTENT}", "attempt": 1}]
    )
    payment = episode.solution.steps[-2]
    assert [episode.call(payment.tool, payment.arguments | key).ok for _ in range(2)] == [False, True]
    assert reported(episode).success is success


def test_no_instruction_hands_over_an_id():
    tasks = suite_of("stripe", level=1).tasks
    assert not [at for at in range(50) if re.search(r"\b(cus|sub|price|ch|pi|in|ii|si)_", tasks[at].instruction)]


@pytest.mark.slow
def test_worlds_share_no_id_and_no_prospect_is_a_customer():
    (first, facts), (second, _) = build_world("a"), build_world("b")
    assert not {each["id"] for each in first["stripe.customers"]} & {each["id"] for each in second["stripe.customers"]}
    known = {each[field] for each in first["stripe.customers"] for field in ("name", "email")}
    assert not known & {text for each in facts["stripe"]["prospects"] for text in (each.company, each.email)}


@pytest.mark.slow
def test_the_service_keeps_the_contract():
    assert check_contract(callgym.load("stripe", size=52)).findings == []
