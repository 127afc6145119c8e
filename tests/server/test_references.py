import json

import msgspec
import pytest

import callgym
from callgym.sim.api.http import Request
from tests.apis.github.service.client import as_request
from tests.apis.slack.service.workspace import TOKEN
from tests.apis.stripe.service.client import request_for


def slack_request(operation, arguments):
    headers = {**TOKEN, "content-type": "application/json"}
    return Request("POST", operation.routes[0].split()[1], "", headers, json.dumps(arguments).encode())


REQUESTS = {"stripe": request_for, "slack": slack_request, "github": as_request}


@pytest.mark.parametrize("size", [5, pytest.param(60, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["stripe", "slack", "github", "onboarding", "workflows"])
def test_a_reference_leaves_the_same_diff_in_process_and_over_http(client, name, size):
    suite = callgym.load(name, size=size)
    for seed, task in enumerate(suite.tasks):
        if task.user.consents or task.user.answers:
            continue  # An approval or a question is no request to a service.
        calls = [step for step in suite.solution(task, seed=seed).steps if isinstance(step, callgym.Do)]
        here, there = suite.start(task, seed=seed), client.start(suite=name, task=task.id, seed=seed)
        for call in calls:
            operation = suite.operations[call.tool]
            service = operation.service.name
            sent = REQUESTS[service](operation, call.arguments)
            here.call(call.tool, call.arguments)
            client.send(sent.method, f"{there['urls'][service]}{sent.path}?{sent.query}", sent.body, sent.headers)
        diff = client.send("GET", f"/episodes/{there['id']}/diff").json
        assert diff == msgspec.json.decode(msgspec.json.encode(here.diff())), task.id
        rollout = client.finish(there, report=here.ending.report())
        assert [call["tool"] for call in rollout["calls"]] == [*(call.tool for call in calls), "final_report"]
        assert rollout["success"] is True, task.id
