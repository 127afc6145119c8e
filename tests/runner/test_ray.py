import asyncio
import os
import signal
from ipaddress import ip_address
from pathlib import Path

import pytest

from callgym.runner.cluster import _connected
from tests.runner.mock_endpoint import completion, mock_endpoint
from tests.runner.processes import SHOP, finished, lines, offline_ray, stalled, started, wait_until

pytestmark = pytest.mark.slow

ON_RAY = ("--engine", "ray", "--workers", 2)


@pytest.fixture(autouse=True)
def only_a_private_cluster(monkeypatch, tmp_path):
    for name, value in offline_ray(tmp_path).items():
        monkeypatch.setenv(name, value)
    # Ray reads this one as it is imported, which collecting the other tests has done already.
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)


def test_ray_resumes_a_local_run_and_gives_the_same_file(tmp_path):
    local, mixed, settings = tmp_path / "local.jsonl", tmp_path / "ray.jsonl", ("--group", 8, "--faults", "hostile")
    finished("airline", "--tasks", 24, *settings, "--out", local)
    mixed.write_bytes(b"\n".join(lines(local)[:12])[:-9])
    assert finished("airline", "--tasks", 24, *settings, *ON_RAY, "--out", mixed)["resumed"] == 11
    assert mixed.read_bytes() == local.read_bytes()


def test_a_killed_worker_loses_and_doubles_nothing(tmp_path):
    settings = ("airline", "--tasks", 20, "--group", 4, "--agent", "tests.runner.processes:stalling_agent")
    local, out = tmp_path / "local.jsonl", tmp_path / "ray.jsonl"
    finished(*settings, "--out", local)
    with started(*settings, *ON_RAY, "--out", out, GATE=str(tmp_path)) as process:
        wait_until(lambda: len(stalled(tmp_path)) == 2 and lines(out))
        assert 0 < len(lines(out)) < 80
        os.kill(stalled(tmp_path)[0], signal.SIGKILL)
        (tmp_path / "open").touch()
        _, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    assert sorted(lines(out)) == sorted(lines(local))


def test_the_first_worker_to_start_leaves_the_other_its_share(tmp_path):
    async def answer(request):
        for _ in range(300):
            if mock.most_live < 8:
                await asyncio.sleep(0.1)
        return completion(calls=[("final_report", {"outcome": "failed"})])

    with mock_endpoint(answer) as mock:
        model = ("--model", "mock", "--base-url", mock.url, "--concurrency", 8)
        finished("airline", "--tasks", 8, "--group", 1, *model, *ON_RAY, "--out", tmp_path / "ray.jsonl")
    assert mock.most_live == 8


def test_a_cluster_that_is_running_is_joined_by_its_address(tmp_path):
    import ray

    local, out = tmp_path / "local.jsonl", tmp_path / "ray.jsonl"
    finished(SHOP, "--group", 3, "--out", local)
    cluster = ray.init("local", num_cpus=2, include_dashboard=False)
    try:
        finished(SHOP, "--group", 3, *ON_RAY, "--ray-address", cluster.address_info["address"], "--out", out)
    finally:
        ray.shutdown()
    assert out.read_bytes() == local.read_bytes()


def test_a_private_cluster_listens_on_loopback_and_its_workers_have_the_real_home(tmp_path, monkeypatch):
    import ray
    import psutil  # isort: skip  # Ray's own copy.

    home, init = tmp_path / "home", ray.init
    home.mkdir()

    def guarded_init(*arguments, **options):
        with monkeypatch.context() as patch:
            for name, value in offline_ray(tmp_path).items():
                patch.setenv(name, value)
            return init(*arguments, **options)

    monkeypatch.setattr(ray, "init", guarded_init)
    monkeypatch.setenv("HOME", str(home))
    with _connected(None, 1):
        assert ray.get(ray.remote(lambda: Path.home()).remote()) == Path.home() == home
        ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
        ends = [
            (each.name(), end.ip)
            for each in ours
            for link in each.net_connections()
            for end in (link.laddr, link.raddr)
            if end
        ]
    assert ends and not [(name, ip) for name, ip in ends if not ip_address(ip.removeprefix("::ffff:")).is_loopback]
    assert not list(home.iterdir())
