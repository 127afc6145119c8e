"""Acts on invoices and their items."""

from callgym.apis.stripe.tasks.company import NEW_WORK
from callgym.apis.stripe.tasks.kinds import CUSTOMER, INVOICE, ITEM, dollars, free, held, listed, parts, status_is
from callgym.sim.checks import Answer
from callgym.tasks.composer import Draft, Named
from callgym.tasks.texts import ExactText


@parts.act(INVOICE, when=status_is("draft"), each=True)
def change_invoice_terms(draft: Draft, invoice: Named) -> str:
    days, terms = draft.value("stripe.terms")
    draft.write("stripe_update_invoice", invoice=invoice["id"], days_until_due=days)
    return f"{draft.say('change', 'set', 'amend')} {invoice} to be {terms}, leaving it a draft"


@parts.act(CUSTOMER)
def send_new_invoice(draft: Draft, customer: Named) -> str:
    (days, terms), id = draft.value("stripe.terms"), customer["id"]
    lines = {text: draft.random.randrange(20, 400) * 500 for text in draft.random.sample(NEW_WORK, draft.one((1, 2)))}
    new = draft.write("stripe_create_invoice", customer=id, collection_method="send_invoice", days_until_due=days).id
    for text, cost in lines.items():
        draft.write("stripe_create_invoice_item", customer=id, invoice=new, amount=cost, description=ExactText(text))
    draft.write("stripe_send_invoice", invoice=new)
    draft.offer("stripe_finalize_invoice")
    free(draft, INVOICE, "description footer auto_advance")
    free(draft, ITEM, "discountable")
    what = " and ".join(f'a line "{text}" at {dollars(cost)}' for text, cost in lines.items())
    what = f"a new invoice, {terms}, with just {what}"
    return draft.say(f"email {customer} {what}", f"send {customer} {what}", f"issue and email to {customer} {what}")


@parts.act(CUSTOMER, joins=True)
def add_pending_item(draft: Draft, customer: Named) -> str:
    text, (cents, amount) = draft.one(NEW_WORK), draft.value("stripe.amount", customer["id"])
    draft.write("stripe_create_invoice_item", customer=customer["id"], amount=cents, description=ExactText(text))
    free(draft, ITEM, "discountable")
    draft.shown_by("stripe_list_invoice_items", customer=customer["id"])
    return f'{draft.say("give", "create for", "enter for")} {customer} a pending invoice item "{text}" of {amount}'


@parts.act(ITEM, each=True)
def discount_pending_item(draft: Draft, item: Named) -> str:
    percent = draft.one((10, 20, 25, 30, 50))
    draft.write("stripe_update_invoice_item", invoiceitem=item["id"], amount=item["amount"] * (100 - percent) // 100)
    return f"{draft.say('lower', 'cut', 'reduce')} the amount of {item} by {percent}%"


@parts.act(CUSTOMER, when=lambda draft, who: any(it["status"] == "open" for it in held(draft, INVOICE, who["id"])))
def tell_amount_owed(draft: Draft, customer: Named) -> str:
    owed = sum(each["amount_due"] for each in listed(draft, INVOICE, customer=customer["id"], status="open"))
    draft.answer(Answer("owed_usd", owed / 100, "In dollars, what the customer asked about owes on open invoices."))
    return f"{draft.say('tell me', 'add up', 'work out')} how much {customer} owes on open invoices"
