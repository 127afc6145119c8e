"""What Box tasks are about, and the helpers that many parts share."""

from typing import Any

from callgym.apis.box.service.api import FILES, FOLDERS, HUBS, USERS
from callgym.apis.box.service.tree import ancestors
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Kind, Parts

parts = Parts()

_TOOLS = ("box_search", "box_list_folder_items", "box_get_folder", "box_get_file", "box_download_file")


def _is_in_use(draft: Draft, item: Record) -> bool:
    """Whether a request may be about an item alone. A file in Drafts might seem covered by a hold on that folder."""
    above, text = ancestors(draft.world, item), f"{item['name']}\n{item.get('content')}"
    is_idle = item["item_status"] != "active" or any(sign in text for sign in ("notes ", "never signed", "in full"))
    return not is_idle and len(above) > 1 and above[-1]["name"] != "Drafts"


FILE = Kind("file", FILES, where=_is_in_use, tools=_TOOLS, note="description")
FOLDER = Kind("folder", FOLDERS, where=_is_in_use, tools=_TOOLS, note="description")
HUB = Kind("hub", HUBS, tools=("box_get_hub", "box_list_hub_items"), note="description")


def called(*names: str) -> Any:
    """The test that an item's name has one of these in it."""
    return lambda _, item: any(name in item["name"] for name in names)


def facts_in(draft: Draft, file: Record, separator: str = ": ") -> dict[str, str]:
    """Download a file, and return the names and values on its lines."""
    lines = draft.read("box_download_file", file_id=file["id"])["content"].splitlines()
    return dict(line.split(separator) for line in lines if separator in line)


def name_of(draft: Draft, user: str) -> str:
    return str(draft.world[USERS][user]["name"])


def new_name(draft: Draft) -> tuple[str, str]:
    draft.claim(name := f"{draft.one(('Audit', 'Review', 'Board', 'Wrap-up'))} {draft.random.randint(10, 99)}")
    return name, draft.given(f'"{name}"', "the name that I have picked")
