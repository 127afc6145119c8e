"""Parts for the lending library, from which callgym composes any number of tasks.

callgym list examples/library/parts.py:composer --level 3
callgym check examples/library/parts.py:composer --tasks 20
"""

import random

from library import books, members, service

from callgym import Answer, Composer, Draft, Kind, Named, Parts, Rule, World

parts = Parts()
MEMBER = Kind("member", members)
COPY = Kind("copy", books, note="remarks")
FOR_THE_READING_ROOM = Rule(
    "reading_room",
    "the copy may not leave the reading room.",
    "Never lend a copy that is for the reading room.",
    forbids=lambda draft, copy: copy["reading_room"],
)
ON_LOAN = Rule(
    "on_loan",
    "the copy is out on loan.",
    "Lend only copies that are on the shelf.",
    forbids=lambda draft, copy: not copy["on_shelf"],
)


def build_world(seed: str) -> World:
    draw = random.Random(seed)
    subjects = ("Tide", "Star", "Bird", "Cloud", "Moss", "Knot", "Stone", "Fern")
    titles = [f"{subject} {form}" for subject in subjects for form in ("Tables", "Atlas", "Diary")]
    copies = [
        {"id": f"b_{draw.getrandbits(32):x}", "title": title, "year": year, "pages": draw.randrange(90, 600)}
        | {"on_shelf": draw.random() < 0.85, "reading_room": draw.random() < 0.1, "remarks": ""}
        for title in titles
        for year in draw.sample(range(1950, 2025), 3)
    ]
    people = [{"id": f"m_{draw.getrandbits(32):x}", "email": f"reader{number}@example.com"} for number in range(30)]
    return World(service.collections.values(), {"books": copies, "members": people})


def copies_of(draft: Draft, title: str) -> list:
    draft.read("search_books", title=title)
    return draft.select(books, title=title)


@parts.finder(MEMBER)
def member_by_email(draft: Draft, member: dict) -> str:
    draft.read("find_member", email=member["email"])
    return draft.given(member["email"], "the member who is standing here")


@parts.finder(COPY)
def copy_by_year(draft: Draft, copy: dict) -> str:
    draft.only(copy, [each for each in copies_of(draft, copy["title"]) if each["year"] == copy["year"]])
    return f"the {copy['year']} edition of {copy['title']}"


@parts.finder(COPY)
def copy_by_length(draft: Draft, copy: dict) -> str:
    draft.only(copy, [each for each in copies_of(draft, copy["title"]) if each["pages"] == copy["pages"]])
    return f"the {copy['pages']}-page copy of {copy['title']}"


@parts.finder(COPY, hard=True)
def newest_copy(draft: Draft, copy: dict) -> str:
    draft.only(copy, [draft.best(copies_of(draft, copy["title"]), lambda each: each["year"])])
    return f"the newest edition of {copy['title']}"


@parts.group(COPY)
def copies_before(draft: Draft) -> tuple[list, str]:
    title, year = draft.sample(COPY)["title"], draft.one((1990, 2000, 2010))
    found = [each for each in copies_of(draft, title) if each["year"] < year]
    return found, f"each edition of {title} from before {year}"


@parts.condition(COPY)
def is_long(draft: Draft, copy: Named) -> tuple[bool, str]:
    return copy["pages"] > 350, "it has more than 350 pages"


@parts.act(COPY, rules=[FOR_THE_READING_ROOM, ON_LOAN], each=True, refusable=True)
def lend(draft: Draft, copy: Named) -> str:
    member = draft.pick(MEMBER)
    draft.write("lend_book", member_id=member["id"], book_id=copy["id"])
    return draft.say(f"lend {copy} to {member}", f"check {copy} out for {member}", f"let {member} borrow {copy}")


@parts.act(COPY)
def tell_age(draft: Draft, copy: Named) -> str:
    draft.require(str(copy["year"]) not in copy.words)
    draft.answer(Answer("year", copy["year"], "The year of the edition that was asked about."))
    return draft.say(f"tell me the year of {copy}", f"look up when {copy} came out", f"give me the date of {copy}")


composer = Composer("library", [service], parts, build_world, "You work at a library's desk.\n")
