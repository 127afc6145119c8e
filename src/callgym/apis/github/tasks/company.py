"""The seeded GitHub world. Its history is made by the service's own operations, so it obeys the same rules."""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from callgym.apis.github.service import service
from callgym.apis.github.service.api import TOKENS, USERS
from callgym.apis.github.service.repositories import add_repository
from callgym.sim.state.frozen import Record
from callgym.sim.state.world import DEFAULT_NOW, World
from callgym.tasks.composer.dates import DAY
from callgym.tasks.people import COMPANY, customers, staff

ORG, BOT, CONFIG, ENTITLEMENTS = "larkspur-labs", "larkspur-bot", "billing-config", "entitlements.csv"
CHECKS, LEVELS = ("ci/tests", "ci/lint"), ("high", "medium", "low")
SETTINGS = {
    "config/http.yaml": ("request_timeout_ms", "max_connections", "keepalive_seconds", "max_body_kb", "burst_limit"),
    "config/queue.yaml": ("worker_count", "batch_size", "retry_delay_ms", "max_backlog", "lease_seconds"),
    "config/storage.yaml": ("cache_size_mb", "pool_size", "retention_days", "chunk_kb", "flush_interval_ms"),
}
_TWINS = (("api-server", "api-gateway"), ("web-app", "web-admin"), ("ios-app", "ios-sdk"), ("pay-api", "pay-ui"))
_TRADES = ("Order", "Fleet", "Shift", "Stock", "Survey", "Contract", "Route", "Receipt")
_WORDS = ("cedar", "harbor", "lichen", "marble", "orchid", "prairie", "sorrel", "tundra", "walnut", "zephyr")
_WORK = ("cache", "retries", "logging", "metrics", "cleanup", "paging", "tracing", "locale", "themes", "uploads")
_AREAS = ("Login", "Export", "Search", "Billing", "Upload", "Dashboard")
_SYMPTOMS = ("times out on large accounts", "shows the wrong time zone", "breaks on accented names", "hangs offline")
# Repositories differ in what they call a label, so its name must be looked up.
_LABELS = {f"{each.title()} priority": (f"priority: {each}", f"P{at}") for at, each in enumerate(LEVELS, 1)}
_LABELS |= {"It used to work": ("regression", "broke"), "Not reproduced yet": ("needs-repro", "unconfirmed")}
_LABELS |= {"A client is waiting": ("customer", "escalated"), "Could expose data": ("security", "security")}
MEANINGS = tuple(_LABELS)[3:6]
_REMARKS = ("I can reproduce this.", "Still there this week.", *(f"I'd call this {each} priority." for each in LEVELS))
_FATES = (*["merged"] * 4, "abandoned", "approved", "approved", "failing", "objected", *["unreviewed"] * 3)


def with_setting(text: str, name: str, factor: float, step: int = 0) -> tuple[str, int]:
    """A settings file with one value multiplied and then raised, and the new value."""
    values = dict(line.split(": ") for line in text.splitlines() if not line.startswith("#"))
    new = int(int(values[name]) * factor) + step
    return text.replace(f"{name}: {values[name]}\n", f"{name}: {new}\n"), new


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"{line}\n" for line in [",".join(header), *sorted(",".join(map(str, row)) for row in rows)])


class _Builder:
    def __init__(self, seed: str) -> None:
        self.random, self.logins = random.Random(f"github/{seed}"), [each.login for each in staff(seed)]
        self.companies = [each.company for each in customers(seed)[:36]]
        self.facts: dict[str, Any] = {"staff": staff(seed), "companies": self.companies, "pulls": {}, "pushes": {}}
        people = [(each.login, each.name, each.email, f"On the {each.team} team") for each in staff(seed)]
        people += [(BOT, "Larkspur Bot", "", "Automation"), (ORG, COMPANY, "", "")]
        fields = [dict(zip(("login", "name", "email", "bio"), each, strict=True)) for each in people]
        users: list[Any] = [{"id": each["login"], "type": "User", **each} for each in fields]
        users[-1] |= {"type": "Organization", "owners": [BOT], "members": self.logins}
        self.world = World(service.collections.values(), {USERS.name: users})

    def do(self, tool: str, *arguments: Any, by: str = BOT, **options: Any) -> Any:
        self.world[TOKENS].put({"id": "token", "login": by})
        self.world.now += self.random.randrange(600, DAY // 2)
        return service.operations[f"github_{tool}"].handler(self.world, ORG, self.name, *arguments, **options)

    def start(self, name: str, description: str, topic: str, files: Mapping[str, str]) -> None:
        # A new base world, since a lookup costs in proportion to the writes since the last.
        self.world = World(self.world.collections, self.world.records(), now=DEFAULT_NOW - 90 * DAY)
        self.world.seed, self.name = self.random.randrange(10**6, 10**12), name
        add_repository(self.world, ORG, name, description=description, private=True, topics=[topic, "internal"])
        for path, text in {"README.md": f"# {name}\n\n{description}.\n", **files}.items():
            self.do("put_file", path, f"Add {path}", text)

    def protect(self, branch: str, checks: tuple[str, ...] = ()) -> None:
        required = {"strict": False, "contexts": list(checks)} if checks else None
        self.do("protect_branch", branch, required, True, {"required_approving_review_count": 1}, None)

    def fill_product(self) -> None:
        draw, members, major = self.random, self.random.sample(self.logins, 7), self.random.randint(1, 6)
        rule = f"A pull request may raise a setting to at most {draw.choice((2, 3))} times its old value.\n"
        files = {"CONTRIBUTING.md": f"{rule}Approve one that keeps to this. Otherwise request changes.\n"}
        files["OWNERS.md"] = "".join(f"- {area}: @{draw.choice(self.logins)}\n" for area in _AREAS)
        for path, keys in SETTINGS.items():
            files[path] = "".join(f"# {key.replace('_', ' ')}\n{key}: {draw.randrange(20, 900, 20)}\n" for key in keys)
        start = [self.do("put_file", path, f"Add {path}", text) for path, text in files.items()][-1].body["commit"]
        refs = [f"tags/{tag}" for tag in ("stable", f"v{major}.9.4", f"v{major}.10.{draw.randint(0, 5)}")]
        refs += [f"heads/release/{major}.{minor}/{word}" for minor, word in enumerate(draw.sample(_WORDS, 4), 7)]
        ends = ("", "", "", "-wip", "-old", "-tmp")
        refs += [f"heads/{login}/{draw.choice(_WORK)}{draw.choice(ends)}" for login in draw.sample(self.logins, 24)]
        for ref in refs:
            self.do("create_ref", f"refs/{ref}", start["sha"])
        for ref in draw.sample(refs[3:7], 2):
            self.protect(ref.removeprefix("heads/"))
        fixes = self._report_issues(members)
        # Main moves on first, so that no merge leaves it with exactly the files of the branch that was merged.
        self.do("put_file", "deploy.sh", "Add deploy.sh", "make release\n")
        # Each file's last change is pushed straight to main, and one pull request conflicts with such a push.
        pushed = [(path, draw.choice(names)) for path, names in SETTINGS.items()]
        others = [(path, name) for path, names in SETTINGS.items() for name in names if (path, name) not in pushed]
        plans = [*zip(_FATES, draw.sample(others, len(others)), strict=True), ("conflicting", draw.choice(pushed))]
        for fate, (path, name) in draw.sample(plans, len(plans)):
            self._propose(fate, path, name, members, start["sha"], draw.choice((draw.choice(fixes), "Load-tested.")))
        for path, name in pushed:
            self._tune(login := draw.choice(members), path, name, "main", 0.25)
            self.facts["pushes"][f"{ORG}/{self.name}", path] = (login, name)
        self.protect("main", CHECKS)

    def _report_issues(self, members: list[str]) -> list[str]:
        """Returns what a pull request may say that it fixes: not a security issue, which the agent may not close."""
        draw, style, fixes = self.random, self.random.randrange(2), []
        for meaning, names in _LABELS.items():
            self.do("create_label", names[style], f"{draw.randrange(16**6):06x}", meaning)
        labels = [*(names[style] for names in _LABELS.values()), "bug"]
        titles = draw.sample([f"{area} {symptom}" for area in _AREAS for symptom in _SYMPTOMS], 11)
        for number in range(1, 29):
            tags = draw.sample(labels[:3], draw.randint(0, 1)) + draw.sample(labels[3:], draw.randint(0, 2))
            assignees = [draw.choice(members[:4]), draw.choice(members[4:])][: draw.choice((0, 1, 1, 2))]
            body = f"Reported by {draw.choice(self.companies)}."
            self.do("create_issue", draw.choice(titles), body, tags, assignees, by=draw.choice(members))
            for login in draw.sample([*members[:5], BOT], draw.choice((0, 0, 2, 3, 4))):
                self.do("create_comment", number, draw.choice(_REMARKS), by=login)
            self.do("update_issue", number, state=draw.choice(("open", "open", "open", "closed")))
            self.do("lock_issue" if draw.random() < 0.2 else "unlock_issue", number)
            fixes += [f"Fixes #{number}."] * ("security" not in tags)
        return fixes

    def _tune(self, login: str, path: str, name: str, branch: str, factor: float) -> Any:
        file = self.do("get_contents", path, branch)
        text = with_setting(file["content"], name, factor)[0]
        return self.do("put_file", path, "Adjust config", text, file["sha"], branch, by=login).body["commit"]["sha"]

    def _propose(self, fate: str, path: str, name: str, members: list[str], start: str, body: str) -> None:
        draw, branch, factor = self.random, f"tune/{name.replace('_', '-')}", self.random.choice((1.5, 1.75, 2.5, 4, 5))
        author, (reviewer, *others) = draw.choice(members[:3]), draw.sample(members[3:], draw.randint(2, 3))
        self.do("create_ref", f"refs/heads/{branch}", start)
        sha = self._tune(author, path, name, branch, factor)
        number = self.do("create_pull", f"Tune {name}", branch, "main", body, by=author)["number"]
        blocker = {"failing": draw.choice(CHECKS), "objected": reviewer}.get(fate, "")
        pending = draw.choice(("ci/deploy", "qa/manual", "legal/signoff")) if fate == "unreviewed" else ""
        about = {"fate": fate, "path": path, "setting": name, "factor": factor, "blocker": blocker, "pending": pending}
        self.facts["pulls"][f"{ORG}/{self.name}#{number}"] = about
        for check in filter(None, (*CHECKS, pending)):
            self.do("create_status", sha, {blocker: "failure", pending: "pending"}.get(check, "success"), check)
        if fate != "unreviewed":
            verdict = ("REQUEST_CHANGES", "Please attach the measurements.") if fate == "objected" else ("APPROVE",)
            self.do("create_review", number, *verdict, by=reviewer)
        if fate == "merged":
            self.do("merge_pull", number, "squash")
        elif fate == "abandoned":
            self.do("update_pull", number, state="closed")
        else:
            self.do("request_reviewers", number, others)


def history(seed: str, files: Mapping[str, str] | None = None) -> tuple[dict[str, list[Record]], dict[str, Any]]:
    """The company's records by collection, and facts. `files` go into the billing configuration, over its own.

    The facts are the `staff`, the `companies` that report issues, the names of the `products`, what each of the `pulls`
    changes and what became of it, and who made the last of the `pushes` to each settings file.
    """
    build = _Builder(seed)
    draw, facts, plans = build.random, build.facts, ("starter", "team", "business")
    for name, age in ((f"{CONFIG}-legacy", "former"), (CONFIG, "current")):
        rows = [(each, draw.choice(plans), draw.randrange(3, 80)) for each in sorted(build.companies[:24])]
        own = {ENTITLEMENTS: csv_text(("company", "plan", "seats"), rows), **(files or {} if name == CONFIG else {})}
        build.start(name, f"The {age} billing configuration", f"{age}-plans", own)
        build.protect("main") if name == CONFIG else build.do("update_repo", archived=True)
    facts["products"] = [name for twins in draw.sample(_TWINS, 2) for name in twins]
    names = [*facts["products"], *(f"lab-{word}" for word in draw.sample(_WORDS, 4))]
    for name, trade, topic in zip(names, draw.sample(_TRADES, 8), draw.sample(_WORK, 8), strict=True):
        build.start(name, f"{trade} {draw.choice(('tracking', 'planning', 'reports'))}", topic, {})
        build.fill_product() if name in names[:4] else build.do("update_repo", archived=name in names[4:6])
    return build.world.records(), facts


def build_world(seed: str) -> tuple[World, dict[str, Any]]:
    records, facts = history(seed)
    return World(service.collections.values(), records), {"github": facts}
