"""Synthetic rollouts whose effects are known, because they were planted."""

import itertools
import json
import random

from callgym.rollout import ReferenceCall, Rollout, ToolTraits

TRAITS = {"get_order": ToolTraits(False), "set_order": ToolTraits(True), "delete_order": ToolTraits(True)}
RIGHT = {"order": "first", "colour": "red"}
REFERENCE = [ReferenceCall("set_order", RIGHT, writes=True)]


def rollout(task, success, *, reads=1, write=RIGHT, stray=False, errors=0, closing="Bye.", **fields):
    calls = [("get_order", {"page": page}, "found") for page in range(reads)]
    calls += [("get_order", {"page": -1}, "Error: no such page")] * errors
    calls += [("set_order", write, "saved")] if write else []
    calls += [("delete_order", {"order": "second"}, "deleted")] if stray else []
    return conversation(task, success, calls, closing=closing, **fields)


def conversation(task, success, calls, *, closing="Bye.", opening="Help.", **fields):
    messages = [{"role": "user", "content": opening}]
    for number, (tool, arguments, result) in enumerate(calls):
        call = {"id": f"c{number}", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": result})
    messages.append({"role": "assistant", "content": closing})
    fields = {"reference": REFERENCE, "traits": TRAITS} | fields
    return Rollout.from_messages(messages, task_id=str(task), success=success, **fields)


def population(seed, *, tasks=60, group=6, harm=0.0, confounded=False):
    """A stray write lowers the chance of success by the share `harm`. Nothing else that the agent does matters.

    Where `confounded`, harder tasks draw more reads.
    """
    draw, rollouts = random.Random(seed), []
    for task in range(tasks):
        ease = draw.random()
        for _ in range(group):
            stray = draw.random() < 0.3
            rollouts.append(
                rollout(
                    task,
                    draw.random() < ease * (1 - harm * stray),
                    reads=draw.randrange(3) + (round(6 * (1 - ease)) if confounded else 0),
                    write=draw.choice([RIGHT, RIGHT, {"order": "first", "colour": "blue"}, None]),
                    stray=stray,
                    errors=int(draw.random() < 0.2),
                )
            )
    return rollouts


def codes(result):
    return [finding.code for finding in result.findings]


def finding(result, code):
    return next((each for each in result.findings if each.code == code), None)


def trained(wins=(1, 2, 3)):
    """16 groups of 4, with the logged rewards and mean-only advantages of a sound trainer."""
    return [
        rollout(
            task, member < won, id=f"{task}.{member}", reward=float(member < won), advantage=(member < won) - won / 4
        )
        for task, won in zip(range(16), itertools.cycle(wins))
        for member in range(4)
    ]
