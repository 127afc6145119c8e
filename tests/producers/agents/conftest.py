import os
import socket
import tempfile

import pytest

# These are read on import. Without the first, LiteLLM downloads its price list.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["MSWEA_SILENT_STARTUP"] = os.environ["OPENHANDS_SUPPRESS_BANNER"] = "1"
os.environ["HARBOR_TELEMETRY"] = "off"
_HOME = tempfile.TemporaryDirectory()
for name in ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "MSWEA_GLOBAL_CONFIG_DIR"):
    os.environ[name] = _HOME.name
for name in [name for name in os.environ if name.startswith(("LMNR_", "OTEL_", "INSPECT_"))]:
    del os.environ[name]


@pytest.fixture(autouse=True)
def no_host(monkeypatch):
    """Fails a test whose producer tries to reach a host, and lets no such attempt out."""
    tried = []

    def refuse(*arguments, **_):
        tried.append(arguments)
        raise OSError("These tests reach no host.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert not tried
