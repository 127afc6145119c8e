"""A spec's suite with a handler of one's own, and an audited run of it."""

from pathlib import Path

import callgym


def cancel_visit(world, pet_id, visit_id):
    """The pet and the visit are known to exist."""
    if world["visits"][visit_id]["status"] != "booked":
        raise callgym.ToolError("Only a booked visit can be cancelled.", status=409)
    return world["visits"].update(visit_id, status="cancelled")


suite = callgym.from_openapi(Path(__file__).with_name("clinic.yaml"), overrides={"cancel_visit": cancel_visit})

if __name__ == "__main__":
    print(suite.inferred)
    rollouts = callgym.run(suite.load(size=28), group=8, faults="flaky")  # with the scripted agent
    print(callgym.audit(rollouts, suites=[suite]))
