"""The two tools that reach the user, as one task offers them."""

from dataclasses import replace

import msgspec

from callgym.errors import CallgymError, suggestion
from callgym.rollout import FINAL_REPORT, REQUEST_APPROVAL, TALK_TOOLS
from callgym.sim.api.service import Operation
from callgym.sim.checks import Answer
from callgym.sim.domain import Domain
from callgym.sim.talk.dialogue import APPROVAL, report_tool
from callgym.sim.talk.report import blank, report_schema
from callgym.sim.task import Propose, Task
from callgym.sim.user import ScriptedUser


def talk_tools(suite: Domain, task: Task) -> tuple[dict[str, Operation], frozenset[str], list[Answer]]:
    """The two tools, the names of those that need a yes, and the answers that the report has room for."""
    for name in TALK_TOOLS:
        if name in suite.operations:
            raise CallgymError(f"It ends with a report, so no service may have a tool called {name}.")
    consents = [each.tool for each in task.user.consents] if isinstance(task.user, ScriptedUser) else []
    for tool in consents:
        if tool not in suite.operations:
            raise CallgymError(f"Its user consents to {tool!r}, which is no tool.{suggestion(tool, suite.operations)}")
    proposed = [step.tool for step in task.reference if isinstance(step, Propose)]
    needs_yes = frozenset([*suite.confirmed_tools, *consents, *proposed])
    answers = {name: blank(answer) for name, answer in suite.answers.items()}
    own = [check for check in task.checks if isinstance(check, Answer)]
    if repeated := [each.name for at, each in enumerate(own) if each.name in [other.name for other in own[:at]]]:
        raise CallgymError(f"Its goal has two answers named {repeated[0]!r}.")
    for answer in own:
        shared = answers.get(answer.name, answer)
        answers[answer.name] = replace(answer, description=shared.description, choices=shared.choices)
    schema = msgspec.json.encode(report_schema(suite.reasons, list(answers.values())))
    return {REQUEST_APPROVAL: APPROVAL, FINAL_REPORT: report_tool(schema)}, needs_yes, list(answers.values())
