"""Rollouts of the shop, from steps that are either words or a tool and its arguments."""

from callgym import Rollout, formats
from callgym.rollout import ReferenceCall

FIND = ("find_customer", {"email": "ada@example.com"})
LIST = ("list_orders", {"customer_id": "cus_ada"})
CANCEL = ("cancel_order", {"order_id": "ord_101"})
TELL = ("final_report", {"outcome": "done", "message": "Your refund is $1,250."})


def ask(tool, arguments):
    return "request_approval", {"calls": [{"name": tool, "arguments": arguments}]}


ASK = ask(*CANCEL)


def played(suite, task, *steps, **options):
    """`$0` in an argument stands for the id that the first call gave."""
    episode, ids = suite.start(task, **options), {}
    for step in steps:
        if isinstance(step, str):
            episode.step(step)
            continue
        tool, arguments = step
        if isinstance(arguments, dict):
            arguments = {name: ids.get(str(value), value) for name, value in arguments.items()}
        body = episode.call(tool, arguments).body
        if isinstance(body, dict) and "id" in body:
            ids[f"${len(episode.calls) - 1}"] = body["id"]
    return episode.finish()


def create(name):
    return "create_customer", {"email": f"{name}@example.com"}


def subscribe(customer, plan):
    return "subscribe", {"customer_id": customer, "plan": plan}


def as_logged(rollout):
    """What another system would log of a rollout: the messages with error flags, the verdict and the reference."""
    reference = [ReferenceCall(call.tool, call.arguments) for call in rollout.reference or ()]
    calls = iter(rollout.calls)
    messages = [
        each | {"is_error": not next(calls).ok} if each["role"] == "tool" else each for each in rollout.messages
    ]
    bare = Rollout.from_messages(messages, task_id="t", success=False, tools=rollout.tools, reference=reference)
    writes = [name for name, traits in rollout.traits.items() if traits.writes]
    [labelled] = formats.labelled([bare], writes=writes, warn=lambda _: None)
    return labelled
