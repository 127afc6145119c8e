"""Rollouts of the shop, from steps that are either words or a tool and its arguments."""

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
