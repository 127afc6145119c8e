"""Ways to single out files, folders and hubs, and to give a day, a colleague, a tag or a change to a budget."""

import re
from datetime import date, timedelta
from typing import Any

from callgym.apis.box.service.api import FILES, FOLDERS, HUBS, USERS
from callgym.apis.box.service.tree import ancestors, children
from callgym.apis.box.tasks.company import BUDGET_LINES, TAGS
from callgym.apis.box.tasks.kinds import FILE, FOLDER, HUB, called, facts_in, name_of, parts
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named
from callgym.tasks.composer.dates import TODAY, spelled

_SHOWN = ["description", "tags", "lock"]


def home(draft: Draft, item: Record) -> Record:
    """The project's or customer's folder that an item is in, or else the item. No other request may be about it."""
    draft.claim((found := [*ancestors(draft.world, item), item][2])["id"])
    return found


def search(draft: Draft, phrase: str, type: str, **filters: Any) -> None:
    draft.read("box_search", **{"query": f'"{phrase}"', "type": type, "fields": [*_SHOWN, "parent"], **filters})


def listed(draft: Draft, folder: str, *fields: str) -> list[Record]:
    draft.read("box_list_folder_items", folder_id=folder, fields=fields or _SHOWN)
    return children(draft.world, draft.world[FOLDERS][folder])


def unpaid(draft: Draft, folder: Record) -> list[tuple[int, Record]]:
    """The amount and file of each unpaid invoice in a folder."""
    invoices = [(facts_in(draft, file), file) for file in listed(draft, folder["id"])]
    return [(int(facts["Amount"][1:]), file) for facts, file in invoices if facts["Status"] != "paid in full"]


@parts.finder(FOLDER)
def folder_by_name(draft: Draft, folder: Record) -> str:
    search(draft, (top := home(draft, folder))["name"], "folder", content_types=["name"])
    if top == folder:
        return draft.say("the {} folder", 'the folder "{}"', "our folder for {}").format(top["name"])
    listed(draft, top["id"])
    return f"the {folder['name']} {draft.say('folder of', 'subfolder of', 'folder under')} {top['name']}"


@parts.finder(FOLDER)
def folder_by_path(draft: Draft, folder: Record) -> str:
    home(draft, folder)
    for each in (above := ancestors(draft.world, folder)):
        listed(draft, each["id"])
    return 'the folder "{}"'.format("/".join(each["name"] for each in (*above[1:], folder)))


@parts.finder(FOLDER, hard=True)
def project_by_owner(draft: Draft, folder: Record) -> str:
    projects = draft.one(each["id"] for each in listed(draft, "0") if each["name"] == "Projects")
    listed(draft, projects, "owned_by")
    draft.only(folder, draft.select(FOLDERS, owned_by=home(draft, folder)["owned_by"], parent=projects))
    return f"the project folder owned by {name_of(draft, folder['owned_by'])}"


@parts.finder(FOLDER, hard=True)
def invoices_by_scan(draft: Draft, folder: Record) -> str:
    draft.require(folder["name"] == "Invoices", "it holds no invoices")
    bill = f"Bill to: {home(draft, folder)['name']}\n"
    scan = draft.one(draft.select(FILES, lambda each: bill in each["content"], description="Filed under Inbox"))
    words = f"the Invoices folder of the customer billed in {file_by_name(draft, scan)}"
    facts_in(draft, scan)
    folder_by_name(draft, folder)
    return words


@parts.finder(FILE)
def file_in_a_folder(draft: Draft, file: Record) -> str:
    draft.require(home(draft, file) != file, "it is in the Inbox")
    listed(draft, (folder := draft.find(FOLDER, draft.world[FOLDERS][file["parent"]]))["id"])
    return f'"{file["name"]}" in {folder}'


@parts.finder(FILE)
def file_by_name(draft: Draft, file: Record) -> str:
    name, top = file["name"], home(draft, file)["name"]
    search(draft, name if (is_unique := name.endswith(".txt")) else top, "file")
    return f'"{name}"' if is_unique else draft.say(f"{top}'s {name}", f"the {top} {name}", f"project {top}'s {name}")


@parts.finder(FILE, hard=True)
def signed_contract(draft: Draft, file: Record) -> str:
    draft.require("Status: Signed" in file["content"], "it is no signed contract")
    search(draft, f"{(company := home(draft, file)['name'])} MSA", "file")
    for each in draft.world[FILES].where("parent", file["parent"]):
        facts_in(draft, each)
    return draft.say("the MSA that {} signed", "our signed MSA with {}", "the signed contract with {}").format(company)


@parts.finder(FILE, hard=True)
def unpaid_invoice_by_amount(draft: Draft, file: Record) -> str:
    draft.require(file["name"].startswith("INV"), "it is no invoice")
    folder, is_lowest = draft.find(FOLDER, draft.world[FOLDERS][file["parent"]]), draft.random.random() < 0.5
    draft.only(file, draft.best(unpaid(draft, folder), lambda each: each[0], lowest=is_lowest)[1:])
    return f"the unpaid invoice with the {'lowest' if is_lowest else 'highest'} amount in {folder}"


@parts.group(FILE)
def unpaid_invoices(draft: Draft) -> tuple[list[Record], str]:
    folder = draft.pick(FOLDER, called("Invoices"))
    return [file for _, file in unpaid(draft, folder)], f"each unpaid invoice in {folder}"


@parts.group(FILE)
def exact_copies(draft: Draft) -> tuple[list[Record], str]:
    folder = draft.find(FOLDER, home(draft, notes := draft.sample(FILE, called("notes.md"))))
    copies = [each for each in listed(draft, folder["id"]) if each.get("sha1") == notes["sha1"] and each != notes]
    return copies, f"each exact duplicate of notes.md (not the original) in {folder}"


@parts.group(FILE)
def shared_files(draft: Draft) -> tuple[list[Record], str]:
    name, access = draft.one(("budget.csv", "plan.md")), draft.one(("open", "company"))
    found = draft.select(FILES, lambda each: (each["shared_link"] or {}).get("access") == access, name=name)
    draft.claim(*(each["parent"] for each in found))
    query = {"query": f'"{name}"', "content_types": ["name"], "fields": ["tags", "lock", "shared_link"]}
    draft.read_pages("box_search", lambda page: None if page["offset"] else {"offset": page["limit"]}, **query)
    return found, f"each {name} that has a {'public' if access == 'open' else 'company-only'} shared link"


@parts.finder(HUB)
def hub_by_title(draft: Draft, hub: Record) -> str:
    draft.read("box_list_hubs", query=hub["title"])
    return f'the "{hub["title"]}" hub'


@parts.finder(HUB)
def hub_by_creator(draft: Draft, hub: Record) -> str:
    draft.read("box_list_hubs", query=(team := hub["title"].removeprefix("Essential ").split()[0]))
    draft.only(hub, draft.select(HUBS, lambda each: team in each["title"], created_by=hub["created_by"]))
    return f"the {team} hub that {name_of(draft, hub['created_by'])} created"


@parts.condition(FILE)
def has_a_tag(draft: Draft, file: Named) -> tuple[bool, str]:
    holds = draft.random.random() < 0.6  # Often the file has no tag, and the draw is made again.
    return holds, f'it is tagged "{draft.one(tag for tag in TAGS if (tag in file["tags"]) == holds)}"'


@parts.condition(FOLDER)
def holds_enough_files(draft: Draft, folder: Named) -> tuple[bool, str]:
    listed(draft, folder["id"])
    count = len(draft.select(FILES, parent=folder["id"], item_status="active"))
    return count >= (least := max(count + draft.one((0, 1)), 2)), f"it has at least {least} files directly in it"


def _in_contract(draft: Draft, file: Record, name: str) -> str:
    draft.require("MSA" in file["name"], "it is no contract")
    return facts_in(draft, file)[name]


@parts.value("time")
def typed_day(draft: Draft, file: Record) -> tuple[str, str]:
    day = TODAY + timedelta(days := draft.random.randint(3, 90))
    words = draft.one((spelled(day, "{month} {day}"), str(day), f"{days} days from today"))
    return f"{day}T12:00:00Z", draft.given(words, "the day that I have in mind")


@parts.value("time", hard=True)
def before_renewal(draft: Draft, file: Record) -> tuple[str, str]:
    day = date.fromisoformat(_in_contract(draft, file, "Renewal date")) - timedelta(days := draft.one((7, 10, 14, 30)))
    return f"{day}T12:00:00Z", f"{days} days before the contract's renewal date"


@parts.value("person")
def named_colleague(draft: Draft, file: Record) -> tuple[str, str]:
    user = draft.one((users := draft.world[USERS].where("role", "user"))[:18] + users[-6:])  # Half have a namesake.
    draft.read("box_list_users", filter_term=user["name"])
    return user["id"], draft.given(f"{user['name']} of the {user['job_title']}", "the colleague I have in mind")


@parts.value("person", hard=True)
def account_owner(draft: Draft, file: Record) -> tuple[str, str]:
    name, title = _in_contract(draft, file, "Account owner").split(" of the ")
    draft.read("box_list_users", filter_term=name)
    return draft.one(draft.select(USERS, name=name, job_title=title))["id"], "the account owner that it names"


@parts.value("tag")
def typed_tag(draft: Draft, file: Record) -> tuple[str, str]:
    tag = draft.one(("audit-2026", "needs-review", "q1", "board-pack", "outdated", "follow-up"))
    return tag, draft.given(f'"{tag}"', "the label that we agreed on")


@parts.value("tag", hard=True)
def renewal_tag(draft: Draft, file: Record) -> tuple[str, str]:
    return f"renews-{_in_contract(draft, file, 'Renewal date')[:7]}", '"renews-[YYYY-MM of its renewal date]"'


@parts.value("figure")
def changed_by_percent(draft: Draft, file: Record, old: Record) -> tuple[dict[str, int], str]:
    line, by = draft.one(BUDGET_LINES), draft.one((-25, -10, -5, 8, 15, 20))
    return {line: int(old[line]) * (100 + by) // 100}, f"{line} {'raised' if by > 0 else 'cut'} by {abs(by)}%"


@parts.value("figure", hard=True)
def last_approved(draft: Draft, file: Record, old: Record) -> tuple[dict[str, int], str]:
    comments = draft.read("box_list_file_comments", file_id=file["id"])["entries"]
    amount, line = re.findall(r"I approve (\d+) for (\w+)", " ".join(each["message"] for each in comments))[-1]
    return {line: int(amount)}, f"the figure that {name_of(draft, file['owned_by'])} last approved in its comments"
