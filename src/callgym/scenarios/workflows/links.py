"""Finders, values and conditions that lead from one service to another. Every act of the three can use them."""

from callgym.apis.github.service.api import ISSUES, REPOS
from callgym.apis.github.tasks import kinds as github
from callgym.apis.github.tasks.company import CONFIG, ENTITLEMENTS, ORG
from callgym.apis.slack.tasks import kinds as slack
from callgym.apis.slack.tasks.kinds import PERSON, THREAD, about, having, read_thread, threads
from callgym.apis.stripe.tasks import kinds as stripe
from callgym.apis.stripe.tasks.finders import customer_by_name, invoice_by_number
from callgym.apis.stripe.tasks.kinds import CUSTOMER, INVOICE, SUBSCRIPTION, dollars
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named, Parts
from callgym.tasks.texts import ExactText

crossing = Parts()


def customer_named(draft: Draft, company: str) -> Record:
    """Look up the one Stripe customer with a name."""
    customer = draft.one(draft.world[CUSTOMER.collection].where("name", company))
    draft.notice(CUSTOMER, customer, customer_by_name(draft, customer))
    return customer


def company_of(draft: Draft, record: Record) -> str:
    return str(draft.world[CUSTOMER.collection][record["customer"]]["name"])


def reporter_of(draft: Draft, issue: Record) -> Record:
    return customer_named(draft, issue["body"].removeprefix("Reported by ")[:-1])


def config(draft: Draft) -> Record:
    return draft.world[REPOS][f"{ORG}/{CONFIG}"]


def read_rows(draft: Draft, path: str) -> list[list[str]]:
    """The rows of a billing file, with its header first."""
    return [line.split(",") for line in github.main_files(draft, config(draft), path)[path].splitlines()]


def _ticket_of(draft: Draft, company: str) -> str:
    """Look up one of a company's tickets, and name it without naming the company."""
    ticket = draft.one(threads(draft, sort="ticket", subject=company))
    draft.read("slack_search_messages", query=(key := about(draft, ticket)["key"]))
    draft.notice(THREAD, ticket, key)
    return draft.say(f"{key} in #support", f"Slack ticket {key}", f"the #support ticket {key}")


def _issue_by_number(draft: Draft, issue: Record) -> str:
    draft.read("github_get_issue", **github.on(issue))
    draft.notice(github.ISSUE, issue, words := f"issue #{issue['number']} of {github.repo_of(issue)}")
    return words


@crossing.finder(CUSTOMER)
def customer_by_ticket(draft: Draft, customer: Record) -> str:
    ticket = _ticket_of(draft, customer["name"])
    customer_named(draft, customer["name"])
    return f"the customer behind {ticket}"


@crossing.finder(CUSTOMER)
def customer_by_issue(draft: Draft, customer: Record) -> str:
    issue = draft.one(draft.world[ISSUES].where("body", f"Reported by {customer['name']}."))
    words = _issue_by_number(draft, issue)
    reporter_of(draft, issue)
    return f"the customer {draft.say('who reported', 'named in', 'affected by')} {words}"


@crossing.finder(THREAD)
def thread_by_invoice(draft: Draft, thread: Record) -> str:
    draft.require(problem := (facts := about(draft, thread)).get("problem"))
    customer = draft.world[CUSTOMER.collection].where("name", facts["subject"])[0]
    invoice = invoice_by_number(draft, draft.one(stripe.held(draft, INVOICE, customer["id"])))
    slack.search(draft, facts["subject"], "support")
    return f'the "{problem}" ticket in #support from the company billed on {invoice}'


@crossing.finder(PERSON)
def slack_user_by_issue(draft: Draft, user: Record) -> str:
    issue = draft.one(each for each in draft.world[ISSUES].where("author", user["name"]) if "head" not in each)
    words = _issue_by_number(draft, issue)
    draft.read("slack_users_list")
    return f"the author of {words}"


@crossing.finder(github.ISSUE)
def issue_by_ticket(draft: Draft, issue: Record) -> str:
    ticket = _ticket_of(draft, company := issue["body"].removeprefix("Reported by ")[:-1])
    draft.only(issue, github.search(draft, issue, f'"{company}"', body=issue["body"]))
    return f"the {github.repo_of(issue)} issue reported by the company behind {ticket}"


@crossing.value("stripe.amount")
def amount_agreed_in_slack(draft: Draft, customer: str) -> tuple[int, str]:
    company = draft.world[CUSTOMER.collection][customer]["name"]
    thread = draft.find(THREAD, draft.one(threads(draft, sort="discussion", subject=company)))
    return read_thread(draft, thread)["agreed"], f"the sum agreed in {thread}"


@crossing.value("github.person")
def login_of_thread_owner(draft: Draft, record: Record) -> tuple[str, str]:
    thread = draft.pick(THREAD, having("owner"))
    draft.require("owned" not in thread.words)
    return slack.read_user(draft, read_thread(draft, thread)["owner"])["name"], f"the current owner of {thread}"


@crossing.value("github.text")
def release_day_from_slack(draft: Draft, record: Record) -> tuple[ExactText, str]:
    thread = draft.pick(THREAD, having("day"))
    text = ExactText("Let's revisit this after the release on [weekday].", read_thread(draft, thread)["day"])
    return text, f"{text.quoted} (the day last agreed in {thread})"


@crossing.value("slack.text")
def debt_from_stripe(draft: Draft) -> tuple[ExactText, str]:
    invoice = draft.pick(INVOICE, stripe.status_is("open"))
    text = ExactText("Invoice [its number] for [the amount] is unpaid.", invoice["number"], dollars(invoice["total"]))
    return text, f"{text.quoted} (from {invoice})"


@crossing.condition(SUBSCRIPTION)
def seats_file_agrees(draft: Draft, subscription: Named) -> tuple[bool, str]:
    row = draft.one(row for row in read_rows(draft, ENTITLEMENTS) if row[0] == company_of(draft, subscription))
    return int(row[2]) == subscription["items"][0]["quantity"], f"{ENTITLEMENTS} gives its company as many seats"


@crossing.condition(THREAD)
def company_owes_money(draft: Draft, thread: Named) -> tuple[bool, str]:
    customer = customer_named(draft, about(draft, thread)["subject"])
    draft.offer(*INVOICE.tools)
    owed = stripe.listed(draft, INVOICE, customer=customer["id"], status="open")
    return bool(owed), "its company has an open invoice in Stripe"
