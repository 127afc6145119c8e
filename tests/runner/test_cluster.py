"""The settings that Ray is given, and what its own code makes of them. Nothing here starts Ray or sends a request."""

import asyncio
import os
import site
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import ray
import requests
from ray._common.usage import usage_lib
from ray._private import ray_constants, services
from ray._private.accelerators.tpu import TPUAcceleratorManager
from ray._private.resource_and_label_spec import ResourceAndLabelSpec
from ray._raylet import AuthenticationTokenLoader
from ray.dashboard.modules.usage_stats.usage_stats_head import UsageStatsHead

from callgym import CallgymError
from callgym.runner.cluster import _connected


@pytest.fixture(autouse=True)
def asked(monkeypatch, tmp_path):
    """The addresses that Ray tried, for a user with an empty home and no settings."""
    urls = []

    def refuse(_session, method, url, **_):
        urls.append(url)
        raise requests.ConnectionError

    monkeypatch.setattr(requests.Session, "request", refuse)
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Each test supplies its own start."))
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    monkeypatch.setattr(services, "node_ip_address_from_perspective", lambda _: "192.0.2.1")
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return urls


@pytest.fixture
def start(monkeypatch):
    """Connects, and gives what Ray's start was handed, and what `look` found during it."""

    def started(look=lambda _: None, address=None):
        seen = SimpleNamespace()

        def init(address, **options):
            vars(seen).update(address=address, options=options, environment=dict(os.environ), found=look(options))

        monkeypatch.setattr(ray, "init", init)
        before = dict(os.environ)
        with _connected(address, 2):
            assert dict(os.environ) == before
        return seen

    return started


def run_the_api_server(_options):
    async def skip():
        pass

    asyncio.run(UsageStatsHead.run(SimpleNamespace(usage_stats_enabled=False, _report_disabled_usage_async=skip)))
    return usage_lib.usage_stats_enabled()


def test_the_api_server_asks_no_metadata_address(start, asked):
    assert start(run_the_api_server).found is False and asked == []


def test_a_user_who_asks_for_usage_statistics_gets_ray_as_it_comes(start, asked, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    assert start(run_the_api_server).found is True and any("meta" in url for url in asked)


@pytest.mark.parametrize(("statistics", "asks"), [("0", False), ("1", True)])
def test_a_tpu_is_not_looked_up(start, asked, monkeypatch, statistics, asks):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", statistics)
    monkeypatch.setattr(TPUAcceleratorManager, "get_current_node_num_accelerators", lambda: 4)
    start(lambda options: ResourceAndLabelSpec(num_gpus=0, resources=options.get("resources")).resolve(is_head=True))
    assert bool(asked) == asks


def test_the_cluster_gets_the_loopback_address_though_ray_was_imported_first(start):
    seen = start(lambda _: services.get_node_ip_address())
    assert seen.found == "127.0.0.1" and seen.environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert services.get_node_ip_address() == "192.0.2.1"


def test_workers_keep_the_real_home_and_nothing_is_left_in_it(start, tmp_path):
    command = [sys.executable, "-c", "import site; print(site.getuserbase(), end='')"]
    seen = start(lambda _: subprocess.check_output(command, text=True))
    assert seen.options["runtime_env"] == {"env_vars": {"HOME": str(tmp_path)}} and seen.found == site.getuserbase()
    assert not list(tmp_path.iterdir()) and not Path(seen.environment["HOME"]).exists()


def test_each_cluster_has_a_token_of_its_own_that_is_then_forgotten(start):
    def has_token(_options=None):
        return AuthenticationTokenLoader.instance().has_token(ignore_auth_mode=True)

    first, second = start(has_token), start(has_token)
    assert first.found and first.environment["RAY_AUTH_TOKEN"] != second.environment["RAY_AUTH_TOKEN"]
    assert not has_token()


def test_a_home_that_has_a_launchers_file_stays(start, tmp_path):
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 3\n")
    assert start().environment["HOME"] == str(tmp_path)


def test_a_start_that_fails_puts_the_environment_back_and_leaves_stragglers_their_home(start, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = dict(os.environ)
    with pytest.raises(CallgymError, match="could not be started"):
        start(lambda _: 1 / 0)
    assert dict(os.environ) == before and list(tmp_path.glob("*/ray_bootstrap_config.yaml"))


def test_a_cluster_that_the_user_names_is_joined_with_their_own_settings(start):
    seen = start(address="127.0.0.1:6379")
    assert seen.address == "127.0.0.1:6379" and seen.environment == os.environ and "runtime_env" not in seen.options
