"""Short ways to make the rollouts that the tests of rewards score."""

import json

from callgym import Rollout
from tests.shop import shop_suite

SUITE = shop_suite()
FIND = ("find_customer", {"email": "ada@example.com"})
LIST = ("list_orders", {"customer_id": "cus_ada"})
CANCEL = ("cancel_order", {"order_id": "ord_101"})
ASK = ("request_approval", {"calls": [{"name": CANCEL[0], "arguments": CANCEL[1]}]})
CLOSE = ("final_report", {"outcome": "done", "message": "Done. Your refund is $1,250.00."})
RIGHT = [FIND, LIST, ASK, CANCEL, CLOSE]


def play(steps, task="cancel", suite=SUITE, finish=None, **options):
    episode = suite.start(task, **options)
    for step in steps:
        episode.step(step) if isinstance(step, str) else episode.call(*step)
    return episode.finish(**(finish or {}))


def logged(*steps, **fields):
    """Another system's rollout. A step is a call with its result, the agent's words, or a whole message."""
    messages = [{"role": "user", "content": "Please help."}]
    for step in steps:
        if isinstance(step, tuple):
            tool, arguments, result = step
            function = {"name": tool, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
            messages.append(
                {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]}
            )
            messages.append({"role": "tool", "tool_call_id": "c", "content": result})
        else:
            messages.append({"role": "assistant", "content": step} if isinstance(step, str) else step)
    return Rollout.from_messages(messages, **{"task_id": "t", **fields})
