"""Variations on the references of the two customer support suites."""

from tests.composed import suite_of
from tests.talking import ask, failing, played, reference_turns


class Desk:
    """The first task of a level with these parts and no other feature, of whose solution and report a test holds."""

    def __init__(self, name, *parts, level=1, where=lambda solution, report: True):
        self.suite = suite = suite_of(name, "train", level)
        for self.task in suite.tasks:
            features = {each for each in self.task.parts if each.startswith("feature:")}
            if features <= set(parts) <= set(self.task.parts):
                self.solution = suite.solution(self.task)
                if where(self.solution, suite.start(self.task).ending.report()):
                    self.turns = reference_turns(suite, self.task)
                    return
        raise LookupError(f"No level {level} task of {name} suits {parts}.")

    def arguments(self, tool):
        return next(turn[0][1] for turn in self.turns if turn[0][0] == tool)

    def changed(self, tool, **arguments):
        """The turns, with other arguments for a tool, both in its call and in the request for approval."""
        new = self.arguments(tool) | arguments
        replaced = {tool: [(tool, new)], "request_approval": ask((tool, new))}
        if tool == "final_report":
            del replaced["request_approval"]
        return [replaced.get(turn[0][0], turn) for turn in self.turns]

    def after(self, *calls):
        """The turns, with these calls approved and made just before the report."""
        return [*self.turns[:-1], *(turn for call in calls for turn in (ask(call), [call])), self.turns[-1]]

    def fails_on(self, turns):
        rollout = played(self.suite, self.task, turns)
        assert all(call.ok for call in rollout.calls) and rollout.success is (not failing(rollout))
        return failing(rollout)


def because(reason):
    return lambda solution, report: report.get("reason") == reason
