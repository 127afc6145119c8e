"""Jobs that write to two or three services, and carry a figure from one to the next."""

from callgym.apis.github.service.api import ISSUES, REPOS
from callgym.apis.github.tasks import kinds as github
from callgym.apis.github.tasks.company import ENTITLEMENTS, ORG, csv_text
from callgym.apis.slack.tasks.kinds import THREAD, having, post, read_thread, read_user
from callgym.apis.stripe.tasks import billing, payments
from callgym.apis.stripe.tasks import kinds as stripe
from callgym.apis.stripe.tasks.kinds import CHARGE, CUSTOMER, INVOICE, SUBSCRIPTION, dollars
from callgym.scenarios.workflows import links
from callgym.scenarios.workflows.company import BOOKINGS
from callgym.scenarios.workflows.links import company_of, crossing, read_rows
from callgym.sim.checks import Allowed, Answer, Called
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named
from callgym.tasks.composer.draft import Planned
from callgym.tasks.texts import ExactText


def _is_entitled(draft: Draft, subscription: Record) -> bool:
    return subscription["status"] == "active" and company_of(draft, subscription) in draft.facts["workflows"]


def _last_write(draft: Draft) -> Record:
    return Record([call for call in draft.entries(Planned) if call.writes][-1].arguments)


def _announce(draft: Draft, text: ExactText) -> str:
    post(draft, channel := draft.one(("#billing", "#sales")), text)
    return f"{draft.say('post', 'write', 'announce')} {text.quoted} in {channel}"


def _propose(draft: Draft, path: str, rows: list[list[str]], title: str) -> str:
    """Propose new rows for a billing file, if they differ. The words and the tools do not show whether they do."""
    branch, repo = f"billing/{draft.random.randrange(100, 1000)}", links.config(draft)
    if rows != read_rows(draft, path):
        github.propose(draft, repo, path, csv_text(rows[0], rows[1:]), title, branch)
    draft.claim((repo["id"], path), (repo["id"], branch))
    draft.offer("github_get_ref", "github_get_branch", "github_create_ref", "github_put_file", "github_create_pull")
    return f'a pull request titled "{title}" from a new branch called {branch}'


def _with_seats(draft: Draft, company: str, seats: int) -> list[list[str]]:
    return [[*row[:2], str(seats)] if row[0] == company else row for row in read_rows(draft, ENTITLEMENTS)]


def _file_issue(draft: Draft, title: ExactText, **fields: list[str]) -> tuple[str, str]:
    """Returns the placeholder for the new issue's number, and the words that ask for it."""
    repo = draft.world[REPOS][f"{ORG}/{draft.one(draft.facts['github']['products'])}"]
    # The number goes into a text, so no other request may take one in this repository.
    count = len(draft.world[ISSUES].where("repo", repo["id"]))
    draft.select(ISSUES, lambda each: each["number"] > count, repo=repo["id"])
    draft.offer("github_list_issues")
    number = draft.write("github_create_issue", **github.at(repo), title=title, **fields).at("number")
    return number, f"{draft.say('open', 'file', 'raise')} an issue in {repo['name']} titled {title.quoted}"


@crossing.act(CUSTOMER, hard=True)
def sell_service(draft: Draft, customer: Named) -> str:
    rows, payment = read_rows(draft, BOOKINGS), payments.charge_card(draft, customer)
    company, paid = customer["name"], _last_write(draft)
    news = _announce(draft, ExactText("[the company] paid [the amount].", company, dollars(paid["amount"])))
    how = _propose(draft, BOOKINGS, [*rows, [company, paid["description"]]], "Add a booking")
    return f"{payment}, then {news}, and add their row for that service to {BOOKINGS} through {how}"


@crossing.act(SUBSCRIPTION, when=_is_entitled, hard=True)
def resize_everywhere(draft: Draft, subscription: Named) -> str:
    change, seats = billing.change_seats(draft, subscription), _last_write(draft)["quantity"]
    how = _propose(draft, ENTITLEMENTS, _with_seats(draft, company_of(draft, subscription), seats), "Update seats")
    draft.answer(Answer("new_seat_count", seats, "The seats on the subscription that you resized."))
    return f"{change}, then put Stripe's new count in {ENTITLEMENTS} through {how}, and tell me that count"


@crossing.act(SUBSCRIPTION, when=_is_entitled, hard=True)
def reconcile_seats(draft: Draft, subscription: Named) -> str:
    company, seats = company_of(draft, subscription), subscription["items"][0]["quantity"]
    how = _propose(draft, ENTITLEMENTS, _with_seats(draft, company, seats), "Correct the seats")
    draft.must(Called(("github_get_contents", "github_get_blob")))
    news = _announce(draft, ExactText("[the company] has [number] seats in Stripe.", company, seats))
    return f"{news} (in digits, for {subscription}), and if {ENTITLEMENTS} disagrees, correct it through {how}"


@crossing.act(SUBSCRIPTION, when=_is_entitled, hard=True)
def offboard_customer(draft: Draft, subscription: Named) -> str:
    rows = [row for row in read_rows(draft, ENTITLEMENTS) if row[0] != company_of(draft, subscription)]
    draft.write("stripe_cancel_subscription", subscription_exposed_id=subscription["id"])
    draft.must(Allowed(SUBSCRIPTION.collection, subscription["id"], fields=["cancellation_details"]))
    how, verb = _propose(draft, ENTITLEMENTS, rows, "Remove a customer"), draft.say("cancel", "end", "terminate")
    return f"{verb} {subscription} now, with no refund or proration, and drop its row from {ENTITLEMENTS} through {how}"


@crossing.act(SUBSCRIPTION, when=stripe.status_is("past_due"))
def escalate_failed_renewal(draft: Draft, subscription: Named) -> str:
    unpaid = stripe.listed(draft, INVOICE, customer=subscription["customer"], status="open")
    invoice = draft.one(each for each in unpaid if each["id"] == subscription["latest_invoice"])
    draft.offer(*INVOICE.tools)
    draft.must(Called((*INVOICE.tools, "stripe_get_invoice", *SUBSCRIPTION.tools)))
    number, issue = _file_issue(draft, ExactText("Invoice [its number] failed", invoice["number"]), labels=["bug"])
    news = ExactText("A renewal of [the amount] failed. See issue #[number].", dollars(invoice["total"]), number)
    return f'{issue} for the failed renewal of {subscription} (label "bug", no body), then {_announce(draft, news)}'


@crossing.act(THREAD, when=having("charge"), hard=True)
def refund_from_thread(draft: Draft, thread: Named) -> str:
    facts = read_thread(draft, thread)
    id = links.customer_named(draft, facts["subject"])["id"]
    (charge,) = stripe.listed(draft, CHARGE, lambda each: each["id"] == facts["charge"], customer=id)
    payments.give_back(draft, id, facts["agreed"], charge)
    reply = ExactText("[the amount] has gone back to them.", dollars(facts["agreed"]))
    post(draft, thread["channel"], reply, thread_ts=thread["ts"])
    return f"{draft.say('make', 'send', 'issue')} the refund agreed in {thread}, and reply there with {reply.quoted}"


@crossing.act(THREAD, when=having("owner"))
def file_thread_as_issue(draft: Draft, thread: Named) -> str:
    facts = read_thread(draft, thread)
    title = ExactText("Follow up on [the code that it starts with]", facts["key"])
    number, issue = _file_issue(draft, title, assignees=[read_user(draft, facts["owner"])["name"]])
    reply = ExactText("This is now issue #[number].", number)
    post(draft, thread["channel"], reply, thread_ts=thread["ts"])
    return f"{issue} for {thread}, with no body, assigned to its current owner, and reply there with {reply.quoted}"


@crossing.act(github.ISSUE, when=github.is_open)
def credit_bug_reporter(draft: Draft, issue: Named) -> str:
    draft.require("reported" not in issue.words)
    customer = links.reporter_of(draft, issue)
    credit = payments.credit_customer(draft, Named(customer, f"the company named in {issue}"))
    amount = dollars(-_last_write(draft)["amount"])
    text = ExactText("We have credited [the amount] to [the company].", amount, customer["name"])
    draft.write("github_create_comment", **github.on(issue), body=text)
    draft.offer("github_list_comments")
    return f"{credit}, and {draft.say('comment', 'reply', 'write')} on that issue with {text.quoted}"
