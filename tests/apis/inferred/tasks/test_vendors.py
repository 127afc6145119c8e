"""The Box, GitHub and Stripe specs, with their thousands of schemas and their cycles."""

import random

import pytest
from callgym.apis.inferred.tasks.samples import Sampler
from callgym.apis.inferred.tasks.seeding import seeded_world

import callgym
from callgym.apis.inferred.service import Simulation
from callgym.diagnose.check import check
from callgym.openapi import read_spec
from tests.apis.inferred.service.specs import CLINIC, flaws
from tests.paths import ROOT

BOX, GITHUB, STRIPE = "box-openapi-2026-06-29", "github-openapi-23.0.2", "stripe-spec3-2026-08-26"


@pytest.mark.slow
@pytest.mark.parametrize("name", [BOX, GITHUB, STRIPE])
def test_a_vendors_spec_gives_the_documented_share_and_sound_tasks(data, name):
    suite = callgym.load(data / "specs" / f"{name}.json.gz", size=7)
    states = [each.state for each in suite.inferred.operations]
    stateful, rest = states.count("stateful"), [states.count(each) for each in ("read-only", "not simulated")]
    row = f"| {len(states):,} | {stateful} ({stateful / len(states):.0%}) | {rest[0]} | {rest[1]} |"
    assert row in (ROOT / "docs" / "openapi.md").read_text()
    assert check(suite).findings == []


def drive(parsed):
    """Each inferred operation, on a seeded record and with invented values for what it requires."""
    simulation = Simulation(parsed, "vendor", {})
    suite = callgym.Suite("vendor", simulation.service, records=seeded_world(simulation, {}))
    for tool in simulation.tools:
        resource, sampler = tool.resource, Sampler(simulation.shapes, "", random.Random(0))
        record = next(iter(suite.world[resource.name]), {})
        fields = [*tool.location.scope_fields, resource.key]
        known = dict(record) | {
            name: record.get(field) for name, field in zip(tool.arguments.path, fields, strict=False)
        }
        arguments = {}
        for name in tool.arguments.required:
            schema, is_known = tool.arguments.schemas[name], name in tool.arguments.path or name in resource.links
            value = simulation.shapes.fit(known.get(name), schema) if is_known else None
            arguments[name] = value if isinstance(value, str | int | dict) else sampler.value(name, schema)
        yield tool.plan.endpoint, suite.start().call(tool.name, arguments)


@pytest.mark.slow
def test_boxs_operations_answer_on_its_schemas(data):
    parsed = read_spec(data / "specs" / f"{BOX}.json.gz")
    results = list(drive(parsed))
    assert sum(result.ok for _, result in results) > 0.8 * len(results)
    assert not [endpoint.route for endpoint, result in results if result.failure == "internal"]
    assert [flaw for endpoint, x in results for flaw in flaws(parsed, endpoint, x.status, x.body)] == []


def test_the_clinics_operations_answer_on_its_schemas():
    parsed = read_spec(CLINIC)
    results = list(drive(parsed))
    assert [endpoint.id for endpoint, result in results if not result.ok] == ["delete_owner"]
    assert [flaw for endpoint, x in results for flaw in flaws(parsed, endpoint, x.status, x.body)] == []
