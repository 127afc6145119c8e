import os
import socket
import sys
from unittest.mock import MagicMock

import pytest

os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "EP_NO_UPLOAD": "1"}
# The producers import these, but their writers never use them. LiteLLM would fetch its prices as it is imported.
for name in "litellm", "math_verify", "math_verify.errors", "transformers", "wandb":
    sys.modules[name] = MagicMock()


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*arguments, **options):
        pytest.fail("A producer tried to reach a host.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
