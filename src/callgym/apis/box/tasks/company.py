"""The seeded Box world, made by running the company's history through the service."""

import itertools
import random
from collections.abc import Mapping
from typing import Any

from callgym.apis.box.service import api, items, records, service
from callgym.sim.state.world import DEFAULT_NOW, World
from callgym.tasks.composer.dates import DAY
from callgym.tasks.people import COMPANY, DOMAIN, TEAMS, customers, staff

BOT = "Larkspur Assistant"
BUDGET_LINES = ("contractors", "hosting", "licences", "research", "travel")
SHELVES = ("Archive", "Finance", "Handover", "Legal")
TAGS = ("emea", "nda", "priority", "confidential", "legal-hold")
TASK_MESSAGES = ("Sign off the scope", "Check the dates", "Confirm the figures", "Review the risks")

_COLOURS = ("Amber", "Azure", "Coral", "Ivory", "Jade", "Onyx", "Ruby", "Sable", "Slate", "Teal")
_ANIMALS = ("Badger", "Condor", "Falcon", "Ibex", "Lynx", "Marten", "Otter", "Puffin", "Walrus")


def budget_text(amounts: Mapping[str, object]) -> str:
    return "line,amount_usd\n" + "".join(f"{line},{amounts[line]}\n" for line in BUDGET_LINES)


class _History:
    def __init__(self, seed: str) -> None:
        self.random, start = random.Random(f"box/{seed}"), DEFAULT_NOW - 365 * DAY
        self.bot, *ids = map(str, self.random.sample(range(21 * 10**9, 22 * 10**9), 61))
        self.staff, at = dict(zip(ids, staff(seed), strict=True)), records.moment(start)
        users = [records.user_record(self.bot, BOT, f"assistant@{DOMAIN}", at, role="admin")]
        for id, each in self.staff.items():
            users.append(records.user_record(id, each.name, each.email, at, job_title=f"{each.team} team"))
        initial = {**service.initial_records, api.USERS.name: users, api.FOLDERS.name: [records.root_record(self.bot)]}
        self.world = World(service.collections.values(), initial, now=start)
        # No episode has this seed, so new ids do not collide with those of the history.
        self.world.seed = self.random.getrandbits(32) - 2**63
        self.authors = ids[6:54]  # They have no namesakes.
        self.numbers = iter(self.random.sample(range(1000, 10_000), 1000))

    def act_as(self, who: str) -> None:
        self.world[api.TOKENS].put({"id": "token", "user": who})
        self.world.now += self.random.randint(600, 20_000)

    def call(self, who: str, tool: str, /, **arguments: Any) -> Any:
        self.act_as(who)
        return service.operations[service.prefix + tool].handler(self.world, **arguments)

    def add(self, who: str, name: str, parent: str, text: str = "", *, is_tagged: bool = True) -> str:
        """Add a file, or a folder if there is no text."""
        self.act_as(who)
        tags = [tag for tag in TAGS if is_tagged and self.random.random() < 0.2]
        fields = {"tags": tags, **(records.body_of(text.encode()) if text else {})}
        fields["description"] = f"Filed under {self.world[api.FOLDERS][parent]['name']}"
        return str(items.add_item(self.world, "file" if text else "folder", name, parent, **fields)["id"])

    def account(self, company: str, top: Mapping[str, str]) -> None:
        draw, clerk = self.random, self.random.choice(self.authors)
        home = self.add(clerk, company, top["Customers"], is_tagged=False)
        statuses = draw.sample(("Signed by both parties", "Proposal, never signed"), 2)
        for ending, status in zip(draw.sample(("", " final", " v2", " revised"), 2), statuses, strict=True):
            owner, day = draw.choice(list(self.staff.values())), f"{draw.randint(3, 12):02}-{draw.randint(1, 28):02}"
            text = f"Master services agreement between {COMPANY} and {company}\nStatus: {status}\n"
            text += f"Renewal date: 2026-{day}\nAccount owner: {owner.name} of the {owner.team} team\n"
            self.add(clerk, f"{company} MSA{ending}.txt", home, text)
        for folder in [self.add(clerk, "Invoices", home, is_tagged=False)] * draw.randint(3, 4) + [top["Inbox"]]:
            number, status = f"INV-{next(self.numbers)}", draw.choice(("paid in full", "awaiting payment"))
            text = f"Invoice: {number}\nBill to: {company}\nAmount: ${draw.randrange(400, 9000, 25)}\n"
            name = f"scan_{next(self.numbers)}" if folder == top["Inbox"] else number
            self.add(clerk, f"{name}.txt", folder, f"{text}Status: {status}\n")

    def comments(self, file: str, *said: tuple[str, str]) -> None:
        for who, message in said:
            self.call(who, "create_comment", item={"type": "file", "id": file}, message=message)

    def project(self, name: str, parent: str) -> None:
        draw = self.random
        lead, *others = team = [draw.choice(self.authors[:24]), *draw.sample(self.authors[24:], 3)]
        home = self.add(lead, name, parent, is_tagged=False)
        amounts = {line: draw.randrange(1000, 40_000, 100) for line in BUDGET_LINES}
        budget = self.add(lead, "budget.csv", home, budget_text(amounts))
        plan = self.add(lead, "plan.md", home, f"# {name}\nFirst release in {draw.randint(6, 30)} weeks.\n")
        text, counts = f"# {name}\nWe interviewed {{}} customers.\n", draw.sample(range(10, 99), 2)
        notes = self.add(lead, "notes.md", home, text.format(counts[0]))
        for ending in draw.sample(("(1)", "(2)", "copy", "backup", "old"), 4):
            self.add(others[0], f"notes {ending}.md", home, text.format(draw.choice(counts)))
        for file in (each for each in (budget, plan, notes) if draw.random() < 0.2):
            self.call(lead, "update_file", file_id=file, shared_link={"access": draw.choice(("open", "company"))})
        for line in draw.sample(BUDGET_LINES, draw.randint(2, 4)):
            amounts[line] += draw.randrange(100, 5000, 100)
            self.call(draw.choice(team), "upload_file_version", file_id=budget, file=budget_text(amounts))
        asked, *figures = (f"{amount} for {line}" for amount in draw.sample(range(45_000, 60_000, 50), 4))
        self.comments(budget, (others[0], f"Could we have {asked}?"), (lead, f"No, but I approve {figures[0]}."))
        later = (lead, f"Scratch that. I approve {figures[1]}."), (others[1], f"I would approve {figures[2]}.")
        self.comments(budget, *(each for each in later if draw.random() < 0.6))
        questions = ("What do {} and {} come to in the budget?".format(*draw.sample(BUDGET_LINES, 2)) for _ in others)
        self.comments(plan, *zip(others, questions, strict=True))
        for message, day in zip(draw.sample(TASK_MESSAGES, 3), draw.sample(range(10, 28), 3), strict=True):
            task = self.call(lead, "create_task", item={"id": plan}, message=message, due_at=f"2026-02-{day}T12:00Z")
            for who in draw.sample(team, 2):
                id = self.call(lead, "create_task_assignment", task=task, assign_to={"id": who})["id"]
                if draw.random() < 0.35:
                    self.call(who, "update_task_assignment", task_assignment_id=id, resolution_state="approved")
        self.add(lead, "outline.md", self.add(lead, "Drafts", home), "To be written.\n", is_tagged=False)
        for who in others[: draw.randint(1, 2)]:
            self.call(who, "delete_file", file_id=self.add(who, "retro.md", home, f"Sprint {next(self.numbers)}\n"))
            self.call(who, "delete_folder", folder_id=self.add(who, "Mockups", home))
        for file in (each for each in (budget, plan, notes) if draw.random() < 0.15):
            self.call(draw.choice(list(self.staff)[:6]), "update_file", file_id=file, lock={"access": "lock"})


def build_world(seed: str) -> World:
    history = _History(seed)
    names = ("Customers", "Inbox", "Projects", *SHELVES)
    top = {name: history.add(history.bot, name, records.ROOT, is_tagged=False) for name in names}
    for team, title in itertools.product(TEAMS, ("{} Reading", "{} Reading 2024", "Essential {} Reading")):
        history.call(history.random.choice(history.authors), "create_hub", title=title.format(team.title()))
    for customer in customers(seed)[:36]:
        history.account(customer.company, top)
    for words in history.random.sample(list(itertools.product(_COLOURS, _ANIMALS)), 36):
        history.project(" ".join(words), top["Projects"])
    history.act_as(history.bot)
    return World(service.collections.values(), history.world.records())
