"""What people ask to have done with links, comments, tasks and hubs."""

from typing import Any

from callgym.apis.box.service.api import TASKS
from callgym.apis.box.tasks.company import BUDGET_LINES, TASK_MESSAGES
from callgym.apis.box.tasks.finders import listed
from callgym.apis.box.tasks.kinds import FILE, HUB, called, facts_in, new_name, parts
from callgym.sim.checks import Answer
from callgym.sim.patterns import Anything
from callgym.tasks.composer import Draft, Named, Rule
from callgym.tasks.texts import ExactText

_SECRET = "A file tagged `confidential` must not be given a shared link or added to a hub."
SECRET = Rule("confidential", "the file is confidential.", _SECRET, forbids=lambda _, f: "confidential" in f["tags"])
_LINKS: dict[str, dict[str, Any]] = {
    "a link that only people in the company can open": {"access": "company"},
    'a public link with the password "Guest-4471"': {"access": "open", "password": "Guest-4471"},
    "a public link with downloads off": {"access": "open", "permissions": {"can_download": False}},
}


@parts.act(FILE, when=lambda _, file: not file["shared_link"], rules=[SECRET], joins=True)
def share_file(draft: Draft, file: Named) -> str:
    (time, when), terms = draft.value("time", file), draft.one(_LINKS)
    shared = draft.write("box_update_file", file_id=file["id"], shared_link={**_LINKS[terms], "unshared_at": time})
    draft.answer(Answer("url", shared.at("shared_link.url"), "The shared link that they asked for."))
    words = draft.say(f"share {file} by", f"give {file}", f"make {file} available through")
    return f"{words} {terms} (expiry: {when}) and send me the URL"


def _comment(draft: Draft, file: Named) -> tuple[Any, str]:
    comments = draft.read("box_list_file_comments", file_id=file["id"])["entries"]
    who, comment = draft.one({each["created_by"]["name"]: each for each in comments}.items())
    return comment, f"{who}'s latest comment on {file}"


@parts.act(FILE, when=called("plan"), hard=True, joins=True)
def answer_question(draft: Draft, file: Named) -> str:
    comment, which = _comment(draft, file)
    amounts = facts_in(draft, draft.one(each for each in listed(draft, file["parent"]) if "csv" in each["name"]), ",")
    total = sum(int(amounts[line]) for line in BUDGET_LINES if line in comment["message"])
    text = ExactText("They come to $[the sum]", total)
    draft.write("box_create_comment", item={"type": "comment", "id": comment["id"]}, message=text)
    verb = draft.say("reply to", "post a reply to", "write a reply to")
    return f"{verb} {which} with {text.quoted}, going by that project's current budget"


@parts.act(FILE, when=called("plan", "budget"), refusable=True)
def delete_comment(draft: Draft, file: Named) -> str:
    comment, which = _comment(draft, file)
    draft.write("box_delete_comment", comment_id=comment["id"])
    return f"{draft.say('delete', 'remove', 'take down')} {which}"


@parts.act(FILE, when=called("MSA", "budget"), each=True, joins=True)
def request_review(draft: Draft, file: Named) -> str:
    (person, who), (time, when) = draft.value("person", file), draft.value("time", file)
    text = ExactText(draft.one(TASK_MESSAGES))
    draft.shown_by("box_list_file_tasks", file_id=file["id"])
    task = draft.write("box_create_task", item={"type": "file", "id": file["id"]}, message=text, due_at=time)
    draft.write("box_create_task_assignment", task={"type": "task", "id": task.id}, assign_to={"id": person})
    draft.accept(TASKS, {"completion_rule": Anything()})
    draft.offer("box_list_file_tasks", "box_update_task")
    verb = draft.say("put", "create", "open")
    return f"{verb} a review task on {file}, assigned to {who}, due {when}, saying {text.quoted}"


def _task(draft: Draft, file: Named) -> tuple[str, str]:
    task = draft.one(draft.read("box_list_file_tasks", file_id=file["id"])["entries"])
    return task["id"], f'the "{task["message"]}" task on {file}'


@parts.act(FILE, when=called("plan"), joins=True, refusable=True)
def reschedule_task(draft: Draft, file: Named) -> str:
    (id, task), (time, when) = _task(draft, file), draft.value("time", file)
    draft.write("box_update_task", task_id=id, due_at=time)
    return draft.say(f"make {task} due {when}", f"set the due date of {task} to {when}", f"reschedule {task} to {when}")


@parts.act(FILE, when=called("plan"), refusable=True)
def delete_task(draft: Draft, file: Named) -> str:
    id, task = _task(draft, file)
    draft.write("box_delete_task", task_id=id)
    return f"{draft.say('delete', 'remove', 'get rid of')} {task}"


@parts.act(FILE, when=called("plan"), hard=True, joins=True)
def hand_over_tasks(draft: Draft, file: Named) -> str:
    tasks = draft.read("box_list_file_tasks", file_id=file["id"])["entries"]
    every = [(task["id"], each) for task in tasks for each in task["task_assignment_collection"]["entries"]]
    old, (new, who) = draft.one(every)[1]["assigned_to"], draft.value("person", file)
    draft.require(new != old["id"], "they would replace themselves")
    for id, each in every:
        if each["assigned_to"] == old and each["resolution_state"] == "incomplete":
            # Removing first may complete the task for a moment. As the reference does so, an agent may too.
            draft.write("box_delete_task_assignment", task_assignment_id=each["id"])
            draft.write("box_create_task_assignment", task={"type": "task", "id": id}, assign_to={"id": new})
    words = draft.say("replace {} with {}", "swap out {} for {}", "put {1} in place of {0}").format(old["name"], who)
    return f"{words} in the task assignments still unresolved on {file}"


def _add_to_hub(draft: Draft, hub: str, file: Named) -> None:
    step = {"action": "add", "item": {"type": "file", "id": file["id"]}}
    draft.write("box_manage_hub_items", hub_id=hub, operations=[step])


@parts.act(FILE, rules=[SECRET], each=True, joins=True)
def add_to_hub(draft: Draft, file: Named) -> str:
    draft.shown_by("box_list_hub_items", hub_id=(hub := draft.pick(HUB))["id"])
    _add_to_hub(draft, hub["id"], file)
    return draft.say(f"add {file} to {hub}", f"feature {file} in {hub}", f"include {file} in {hub}")


@parts.act(FILE, when=lambda _, file: "confidential" not in file["tags"], joins=True)
def start_hub(draft: Draft, file: Named) -> str:
    title, words = new_name(draft)
    _add_to_hub(draft, draft.write("box_create_hub", title=title).id, file)
    return f"{draft.say('create', 'start', 'set up')} a hub with {words} as its title and add {file} to it"


@parts.act(HUB, refusable=True)
def retitle_hub(draft: Draft, hub: Named) -> str:
    title, new = new_name(draft)
    draft.write("box_update_hub", hub_id=hub["id"], title=title)
    return draft.say(f"rename {hub} to {new}", f"change the title of {hub} to {new}", f"retitle {hub} as {new}")


@parts.act(HUB, refusable=True)
def delete_hub(draft: Draft, hub: Named) -> str:
    draft.write("box_delete_hub", hub_id=hub["id"])
    return f"{draft.say('delete', 'remove', 'get rid of')} {hub}"
