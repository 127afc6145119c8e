"""How often a search for a task's own words finds its tools: `python benchmarks/tool_search.py SUITE_OR_SPEC...`"""

import sys
from pathlib import Path

import callgym
from callgym.sim.tools.index import LONGEST_QUERY, index_of
from callgym.sim.tools.search import MATCHES

for name in sys.argv[1:]:
    suite = callgym.load(name, size=100, level=1)
    index = index_of(tuple(each for each in suite.operations.values() if each.listed))
    found: dict[bool, list[int]] = {True: [], False: []}
    for task in suite.tasks:
        ranked = index.ranked(task.instruction[:LONGEST_QUERY])
        for tool in {step.tool for step in task.reference if isinstance(step, callgym.Do)}:
            found[suite.operations[tool].writes].append(ranked.index(tool) if tool in ranked else len(index.operations))
    shares = (
        f"{kind} {sum(at < MATCHES for at in found[writes]) / max(len(found[writes]), 1):.0%} of {len(found[writes])}"
        for kind, writes in (("writes", True), ("reads", False))
    )
    print(f"{Path(name).name}: {len(index.operations)} tools. Among the first {MATCHES}: {', '.join(shares)}")
