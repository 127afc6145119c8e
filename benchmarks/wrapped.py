"""The cost of a call and of a fork of wrapped code, by the size of its state.

python benchmarks/wrapped.py
"""

import copy
import datetime
import json
import time
import timeit
from dataclasses import dataclass

import callgym


@dataclass
class Order:
    status: str
    placed: datetime.date
    items: list


def get_order(data, id: str):
    return data["orders"][id]


def cancel_order(data, id: str):
    order = data["orders"][id]
    (order if isinstance(order, dict) else vars(order))["status"] = "cancelled"


def state(size, kind):
    items = [{"name": "Desk lamp", "price": 24.5, "options": {"colour": "black"}}] * 2
    placed = "2026-01-02" if kind is dict else datetime.date(2026, 1, 2)
    orders = {f"o{n}": kind(status="open", placed=placed, items=json.loads(json.dumps(items))) for n in range(size)}
    return {"orders": orders}


def best(function):
    """In microseconds of processor time."""
    timer = timeit.Timer(function, "import gc; gc.enable()", timer=time.process_time)
    count = max(1, int(0.05 / max(timer.timeit(1), 1e-6)))
    return min(timer.repeat(5, count)) / count * 1e6


def row(size, kind):
    data = state(size, kind)
    suite = callgym.Suite("shop", callgym.wrap("shop", [get_order, cancel_order], state=data, writes=["cancel_order"]))
    written = suite.start()
    written.call("cancel_order", {"id": "o1"})

    def write_and_read():
        episode = written.fork()
        episode.call("cancel_order", {"id": "o2"})
        assert episode.call("get_order", {"id": "o2"}).body["status"] == "cancelled"

    for _ in range(8):  # A tool's first calls are watched, and cost more.
        write_and_read()
    read = best(lambda: written.fork().call("get_order", {"id": "o2"}))
    return best(written.fork), read, best(write_and_read), best(lambda: copy.deepcopy(data))


if __name__ == "__main__":
    print("| State | Fork | Read | Write, then read | `copy.deepcopy` |\n|---|---|---|---|---|")
    for kind, name in ((dict, "dicts"), (Order, "dataclasses")):
        for size in (10, 100, 1000, 10_000):
            times = (f"{each:.0f} µs" if each < 1000 else f"{each / 1000:.1f} ms" for each in row(size, kind))
            print(f"| {size:,} {name} | {' | '.join(times)} |")
