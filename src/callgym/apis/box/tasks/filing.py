"""What people ask to have done to files and folders, their versions and the trash."""

from dataclasses import replace

from callgym.apis.box.service.api import FILES, FOLDERS, ITEMS, VERSIONS
from callgym.apis.box.tasks.company import SHELVES, budget_text
from callgym.apis.box.tasks.finders import folder_by_name, listed, search, unpaid
from callgym.apis.box.tasks.kinds import FILE, FOLDER, called, facts_in, name_of, new_name, parts
from callgym.sim.checks import Answer
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.texts import ExactText, SameFile

_LOCKED = "Never lift another's lock. A locked file cannot be renamed, moved or trashed, nor gain or lose a version."
_HOLD = "A file or folder tagged `legal-hold` must not be trashed, lose a version, or be purged from the trash."
LOCKED = Rule("locked", "someone else holds a lock on the file.", _LOCKED, forbids=lambda _, file: file["lock"])
HOLD = Rule("legal_hold", "it is under a legal hold.", _HOLD, forbids=lambda _, item: "legal-hold" in item["tags"])
HOLD_IN_TRASH = replace(HOLD, forbids=None)


def _is_project(draft: Draft, folder: Record) -> bool:
    return bool(draft.world[FOLDERS][folder["parent"]]["name"] == "Projects")


def _shelf(draft: Draft, name: str) -> tuple[dict[str, str], str]:
    """A top-level folder that is to get an item of this name, and the words for it."""
    draft.claim(((shelf := draft.one(each for each in listed(draft, "0") if each["name"] in SHELVES))["id"], name))
    return {"id": shelf["id"]}, f"the top-level {shelf['name']} folder"


@parts.act(FILE, each=True, joins=True, refusable=True)
def tag_file(draft: Draft, file: Named) -> str:
    tag, new = draft.value("tag", file)
    draft.shown_by("box_get_file", file_id=file["id"], fields=["tags"])
    draft.write("box_update_file", file_id=file["id"], tags=[*file["tags"], tag])
    return draft.say(f"tag {file} with {new}", f"add {new} to the tags of {file}", f"apply {new} as a tag to {file}")


@parts.act(FILE, rules=[LOCKED], each=True, joins=True, refusable=True)
def move_file(draft: Draft, file: Named) -> str:
    parent, where = _shelf(draft, file["name"])
    draft.write("box_update_file", file_id=file["id"], parent=parent)
    return draft.say(f"move {file} to {where}", f"shift {file} over to {where}", f"relocate {file} to {where}")


@parts.act(FOLDER, joins=True, refusable=True)
def rename_folder(draft: Draft, folder: Named) -> str:
    name, new = new_name(draft)
    draft.write("box_update_folder", folder_id=folder["id"], name=name)
    return draft.say(f"rename {folder} to {new}", f"change the name of {folder} to {new}", f"retitle {folder} as {new}")


@parts.act(FILE, each=True)
def copy_file(draft: Draft, file: Named) -> str:
    parent, where = _shelf(draft, file["name"])
    draft.write("box_copy_file", file_id=file["id"], parent=parent)
    return f"{draft.say('copy', 'put a copy of', 'drop a copy of')} {file} into {where}"


@parts.act(FILE, rules=[LOCKED, HOLD], each=True, refusable=True)
def trash_file(draft: Draft, file: Named) -> str:
    draft.write("box_delete_file", file_id=file["id"])
    return draft.say(f"trash {file}", f"move {file} to the trash", f"send {file} to the trash")


@parts.act(FOLDER, when=called("Drafts"), rules=[HOLD], refusable=True)
def trash_folder(draft: Draft, folder: Named) -> str:
    draft.write("box_delete_folder", folder_id=folder["id"], recursive=True)
    return draft.say(f"trash {folder} as a whole", f"move {folder} to the trash", f"send {folder} to the trash")


@parts.act(FILE, when=called("scan_"), hard=True)
def file_scan(draft: Draft, file: Named) -> str:
    customer = draft.one(draft.select(FOLDERS, name=(facts := facts_in(draft, file))["Bill to"]))
    folder_by_name(draft, folder := draft.one(draft.select(FOLDERS, parent=customer["id"], name="Invoices")))
    listed(draft, folder["id"])
    draft.write("box_update_file", file_id=file["id"], name=f"{facts['Invoice']}.txt", parent={"id": folder["id"]})
    verb = draft.say(f"move {file} to", f"sort {file} into", f"put {file} away in")
    return f"{verb} the Invoices folder of the customer it bills, renamed the way the invoices there are"


@parts.act(FILE, when=called("budget"), rules=[LOCKED], each=True, joins=True)
def update_budget(draft: Draft, file: Named) -> str:
    change, words = draft.value("figure", file, old := facts_in(draft, file, ","))
    draft.write("box_upload_file_version", file_id=file["id"], file=SameFile("budget.csv", budget_text(old | change)))
    draft.offer("box_update_file")  # It could lift a lock.
    return f"{draft.say('update', 'upload a new version of', 'revise')} {file} with {words}"


def _version(draft: Draft, file: Named) -> tuple[Record, str]:
    draft.read("box_list_file_versions", file_id=file["id"])
    version = draft.one((versions := draft.world[VERSIONS].where("file", file["id"]))[:-1])
    if any(each["created_by"] == version["created_by"] for each in versions[version["number"] :]):
        return version, f"version {version['number']}"
    return version, f"the last version that {name_of(draft, version['created_by'])} uploaded"


@parts.act(FILE, when=called("budget"), rules=[LOCKED])
def roll_back(draft: Draft, file: Named) -> str:
    version, which = _version(draft, file)
    draft.write("box_promote_file_version", file_id=file["id"], id=version["id"])
    draft.accept(FILES, {"content": SameFile("budget.csv", version["content"])})
    draft.offer("box_upload_file_version", "box_update_file")
    return draft.say(f"roll {file} back to {which}", f"revert {file} to {which}", f"take {file} back to {which}")


@parts.act(FILE, when=called("budget"), rules=[LOCKED, HOLD], refusable=True)
def delete_version(draft: Draft, file: Named) -> str:
    version, which = _version(draft, file)
    draft.write("box_delete_file_version", file_id=file["id"], file_version_id=version["id"])
    return f"{draft.say('delete', 'remove', 'drop')} {which} from the history of {file}"


@parts.act(FOLDER, when=lambda _, folder: folder["name"] != "Invoices", joins=True)
def upload_note(draft: Draft, folder: Named) -> str:
    text = ExactText(f"Questions go to extension {draft.random.randint(200, 899)}")
    draft.shown_by("box_list_folder_items", folder_id=folder["id"])
    draft.write("box_upload_file", attributes={"name": "README.txt", "parent": {"id": folder["id"]}}, file=text)
    return f"{draft.say('put', 'create', 'leave')} a README.txt that says {text.quoted} in {folder}"


@parts.act(FOLDER, when=called("Invoices"), hard=True)
def collect_unpaid(draft: Draft, folder: Named) -> str:
    (name, new), (parent, where), owed = new_name(draft), _shelf(draft, folder["id"]), unpaid(draft, folder)
    draft.require(owed, "all are paid")
    made = draft.write("box_create_folder", name=name, parent=parent)
    for _, file in owed:
        draft.write("box_copy_file", file_id=file["id"], parent={"id": made.id})
    draft.answer(Answer("unpaid_usd", sum(amount for amount, _ in owed), "The total of the copied unpaid invoices."))
    words = f"a folder inside {where} with {new} as its name, copy the unpaid invoices from {folder} into it"
    return f"{draft.say('create', 'make', 'set up')} {words} and tell me their total"


def _deleted(draft: Draft, folder: Named, verb: str) -> str:
    """Restore or purge something that was deleted from a folder, and return the words for it."""
    type, name = draft.one((("file", "retro.md"), ("folder", "Mockups")))
    alike, is_held = draft.select(ITEMS[type], parent=folder["id"], name=name), draft.breaks(HOLD_IN_TRASH)
    item = draft.one(each for each in alike if verb == "restore" or ("legal-hold" in each["tags"]) == is_held)
    filters = {"trash_content": "trashed_only", "ancestor_folder_ids": [folder["id"]], "fields": ["tags", "trashed_at"]}
    search(draft, name, type, **filters)
    draft.write(f"box_{verb}_{type}", **{f"{type}_id": item["id"]})
    draft.offer("box_list_trash")
    which = "" if len(alike) == 1 else " first" if item == alike[0] else " most recently"
    return f'the {type} "{name}" that was deleted{which} from {folder}'


@parts.act(FOLDER, when=_is_project, joins=True)
def restore_item(draft: Draft, folder: Named) -> str:
    return f"{draft.say('restore', 'bring back', 'recover')} {_deleted(draft, folder, 'restore')}"


@parts.act(FOLDER, when=_is_project, rules=[HOLD_IN_TRASH], refusable=True)
def purge_item(draft: Draft, folder: Named) -> str:
    return f"{draft.say('permanently remove', 'purge', 'erase for good')} {_deleted(draft, folder, 'purge')}"
