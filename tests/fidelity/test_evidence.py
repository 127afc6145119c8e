"""The simulators against the real specs and recordings."""

import dataclasses

import pytest

from callgym.apis.github import service as github
from callgym.apis.slack import service as slack
from callgym.apis.stripe import service as stripe
from callgym.fidelity.recordings import read_recordings
from callgym.fidelity.vendor import find_vendor
from callgym.sim.api.replies import ToolError
from callgym.values.walk import objects
from tests.fidelity.evidence import PAGE, SOURCES, faults, inference, page, verified

STRIPE = "recordings/stripe-pay-rails.jsonl.gz"
INFERRED = "\n## Inferred services"


@pytest.mark.parametrize(
    ("service", "unchecked", "counts"),
    [("stripe", 0, (298, 5, 144)), ("github", 0, (38, 1, 32)), ("slack", 2, (18, 2, 30))],
)
def test_every_operation_fits_the_spec_and_every_exchange_is_counted(data, service, unchecked, counts):
    found = verified(service, data)
    assert (faults(found), found.passed) == ({}, True)
    assert found.spec.operations - found.spec.conforming == unchecked
    replay = found.recordings
    assert (replay.matched, replay.different, replay.skipped) == counts
    assert sum(counts) == replay.exchanges == len(replay.outcomes)
    assert all(bool(each.reason) == (each.verdict == "skipped") for each in replay.outcomes)


def test_the_fields_that_stripe_is_said_to_send_beyond_its_spec_are_in_the_recordings(data):
    current = [
        exchange
        for recording in read_recordings(data / STRIPE, {})
        for exchange in recording.exchanges
        if exchange.response.headers.get("stripe-version", "") > "2025-10"
    ]
    assert len(current) == 312
    sent = set()
    for value in (each for exchange in current for each in objects(exchange.answer)):
        sent |= {(value.get("object"), name) for name in value}
        sent |= {(key, name) for key, inner in value.items() if isinstance(inner, dict) for name in inner}
    for place in find_vendor("stripe").accepted[0].place:
        holder, name = place.split(".")[-2:]
        assert (holder, name) in sent or (holder.rpartition("_")[2], name) in sent, place


def drop_the_name(handler, world, **arguments):
    return handler(world, **arguments | {"name": "Another"})


def forget_the_write(handler, world, **arguments):
    answer = handler(world, **arguments)
    world.rollback()
    return answer


def keep_the_topic(handler, world, **arguments):
    return handler(world, **arguments | {"topic": ""})


def refuse(handler, world, **arguments):
    raise ToolError("No.", status=422)


def crash(handler, world, **arguments):
    return 1 / 0


def invent_a_field(handler, world, **arguments):
    return {**handler(world, **arguments), "invented": 1}


def give_a_wrong_type(handler, world, **arguments):
    return {**handler(world, **arguments), "name": 7}


@pytest.mark.parametrize(
    ("service", "operation", "breakage", "level", "place"),
    [
        (stripe, "create_customer", drop_the_name, "recordings", "customer.name"),
        (github, "create_label", forget_the_write, "recordings", "status"),
        (github, "lock_issue", refuse, "recordings", "status"),
        (github, "get_org", crash, "recordings", "status"),
        # The channel is seeded from this very response, which must not do the handler's work for it.
        (slack, "conversations_set_topic", keep_the_topic, "recordings", "channel.topic.value"),
        pytest.param(slack, "auth_test", invent_a_field, "spec", "response.invented", marks=pytest.mark.slow),
        pytest.param(github, "get_label", give_a_wrong_type, "spec", "response.name", marks=pytest.mark.slow),
        pytest.param(github, "lock_issue", crash, "spec", "scenarios", marks=pytest.mark.slow),
    ],
)
def test_a_broken_handler_fails(data, cli, monkeypatch, service, operation, breakage, level, place):
    name, operations = service.service.name, service.service.operations
    whole = operations[f"{name}_{operation}"]
    broken = dataclasses.replace(
        whole,
        handler=lambda world, **arguments: breakage(whole.handler, world, **arguments),
        parameters=whole.signature.parameters,
    )
    monkeypatch.setitem(operations, whole.name, broken)
    source = data / SOURCES[name][2 if level == "spec" else 3][0]
    printed = cli("verify", name, f"--{level}", source)
    assert printed.code == 1
    assert f"  {place}: " in printed.out


@pytest.mark.slow
def test_the_page_of_evidence_is_current(data):
    assert PAGE.read_text().partition(INFERRED)[0] == page(data), "Run python -m tests.fidelity.evidence"


@pytest.mark.slow
def test_the_figures_of_inferred_services_are_current(data):
    written = "".join(PAGE.read_text().partition(INFERRED)[1:])
    assert written == f"\n{inference(data)}", "Run python -m tests.fidelity.evidence"
