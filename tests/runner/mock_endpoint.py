"""A chat-completions server on a loopback port, whose answers a test chooses."""

import asyncio
import inspect
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

DROPPED = object()


def completion(content=None, calls=(), finish_reason="stop"):
    """`calls` are (tool, arguments as a dict or raw text)."""
    message = {"role": "assistant", "content": content}
    for at, (name, arguments) in enumerate(calls):
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        message.setdefault("tool_calls", []).append({"id": f"c{at}", "type": "function", "function": function})
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return 200, {"object": "chat.completion", "choices": [choice], "usage": {"completion_tokens": 7}}


def refusal(status, message):
    return status, {"error": {"message": message}}


def turns_taken(request):
    return sum(message["role"] == "assistant" for message in request["messages"])


@dataclass
class Mock:
    url: str = ""
    requests: list = field(default_factory=list)
    paths: list = field(default_factory=list)
    headers: list = field(default_factory=list)
    authorizations: set = field(default_factory=set)
    live: int = 0
    most_live: int = 0


@contextmanager
def mock_endpoint(answer):
    """`answer(request)`, plain or async, gives (status, a JSON value or raw bytes, any headers), or DROPPED."""
    mock, ready, loop, stop = Mock(), threading.Event(), asyncio.new_event_loop(), asyncio.Event()

    async def respond(request):
        mock.requests.append(request)
        mock.live += 1
        mock.most_live = max(mock.most_live, mock.live)
        try:
            return await given if inspect.isawaitable(given := answer(request)) else given
        finally:
            mock.live -= 1

    async def converse(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                mock.authorizations.add(headers.get("authorization"))
                mock.paths.append(first.split()[1])
                mock.headers.append(headers)
                given = await respond(json.loads(await reader.readexactly(int(headers["content-length"]))))
                if given is DROPPED:
                    break
                status, body, *more = given
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                head = f"HTTP/1.1 {status} -\r\ncontent-type: application/json\r\nretry-after-ms: 5\r\n"
                head += "".join(f"{each}\r\n" for each in more)
                writer.write(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        writer.close()

    async def serve():
        server = await asyncio.start_server(converse, "127.0.0.1", 0, backlog=4096)
        mock.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        ready.set()
        await stop.wait()
        server.close()

    def main():
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve())

    thread = threading.Thread(target=main, daemon=True)
    thread.start()
    ready.wait()
    try:
        yield mock
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
