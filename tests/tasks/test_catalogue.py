import pytest

import callgym
from callgym import CallgymError
from callgym.tasks import catalogue
from tests.paths import ROOT


def _packages(folder):
    return {path.parent.name for path in (ROOT / "src" / "callgym" / folder).glob("*/__init__.py")}


def test_every_api_and_scenario_folder_is_registered():
    assert _packages("apis") == {*catalogue.SERVICES, "inferred"}
    assert _packages("scenarios") == catalogue.GENERATED.keys() - catalogue.SERVICES


def test_an_api_with_no_tasks_is_a_service_for_sandboxes_and_task_files(monkeypatch, tmp_path):
    monkeypatch.delitem(catalogue.GENERATED, "slack")
    with pytest.raises(CallgymError, match=r"slack is a service with no tasks.*services: \[slack\]"):
        callgym.load("slack")
    assert "slack_auth_test" in catalogue.sandbox(["slack"]).operations
    path = tmp_path / "own.yaml"
    path.write_text("services: [slack]\ntasks: [{id: a, instruction: Hi, reference: [{call: slack_auth_test}]}]")
    assert callgym.load(path).solution("a").results[0].ok


def test_the_suites_that_use_a_service_are_found_without_loading_any(monkeypatch):
    monkeypatch.delattr(callgym.Composer, "load")
    found = {name: set(catalogue.suites_using(catalogue.load_service(name))) for name in ("box", "slack", "stripe")}
    assert found == {"box": {"box"}, "slack": {"slack", "workflows"}, "stripe": {"stripe", "onboarding", "workflows"}}
