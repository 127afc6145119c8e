import json
import subprocess
import sys
from contextlib import closing
from itertools import takewhile

import pytest

import callgym
from tests.apis.inferred.service.specs import CLINIC
from tests.sdk import Client, running


@pytest.mark.slow
def test_serve_offers_a_spec_under_its_stem_even_if_a_built_in_service_has_that_name(tmp_path, monkeypatch):
    monkeypatch.delenv("CALLGYM_TOKEN", raising=False)
    (path := tmp_path / "stripe.yaml").write_text(CLINIC.read_text())
    command = [sys.executable, "-m", "callgym", "serve", "--port", "0", "--openapi", str(path), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            printed = json.loads("".join(takewhile(lambda line: line != "}\n", server.stdout)) + "}")
            assert printed["inferred"]["stripe"]["title"] == "Riverside Vets"
            with closing(Client(printed["url"], printed["token"])) as client:
                for asked in {"services": ["stripe"]}, {"suite": "stripe", "task": "test-0-1"}:
                    url = client.start(**asked)["urls"]["stripe"]
                    assert client.send("GET", f"{url}/api/v1/pets").json["total"] == 30
                assert client.send("GET", "/tasks?suite=stripe&split=test").json["tasks"][0]["id"] == "test-0-0"
        finally:
            server.terminate()


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_response_off_the_schema(tmp_path):
    checks = [
        *("not_a_server_error", "status_code_conformance", "content_type_conformance", "response_schema_conformance"),
        *("negative_data_rejection", "use_after_free", "ensure_resource_availability"),
    ]
    suite = callgym.load(f"{CLINIC.with_name('override.py')}:suite")
    with running(suites=[suite]) as client:
        episode = client.start(services=["clinic"])
        # --url takes the place of the spec's own server, which is never contacted.
        command = [sys.executable, "-m", "schemathesis.cli", "run", str(CLINIC), "--url", episode["urls"]["clinic"]]
        command += ["--checks", ",".join(checks), "--max-examples", "5", "--seed", "0", "--no-color"]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout[-6000:]
        calls = client.finish(episode)["calls"]
    assert len({call["tool"] for call in calls if call["ok"]}) >= 10
