"""`callgym serve`: episodes over HTTP and MCP."""

import gc
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from callgym.cli.options import Data, Json, with_budget
from callgym.cli.output import print_json, say
from callgym.errors import UnavailableError
from callgym.sim.api.arguments import Limits


@with_budget
def command(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8700,
    token: Annotated[
        str | None,
        Option(
            envvar="CALLGYM_TOKEN",
            help="The control routes' bearer token. Default: a new one, printed at start-up. `ps` shows the option's "
            "value, but not the variable's.",
        ),
    ] = None,
    public_url: Annotated[str | None, Option(help="Where agents reach the server, if not where you do.")] = None,
    data: Data = None,
    suite: Annotated[
        list[str] | None, Option(help="Also serve this YAML file or module:attr, under the suite's name. Repeatable.")
    ] = None,
    openapi: Annotated[
        list[Path] | None, Option(help="Also serve this OpenAPI spec, under its file's stem. Repeatable.")
    ] = None,
    faults: Annotated[str | None, Option(help="flaky, hostile or a file, for episodes that name no faults.")] = None,
    wait: Annotated[bool, Option("--wait", help="Let slow calls and time-outs really take their time.")] = False,
    out: Annotated[Path | None, Option(help="Append each rollout to this JSON Lines file.")] = None,
    max_episodes: Annotated[int, Option(min=1, help="How many episodes may be live at once.")] = 100_000,
    idle_timeout: Annotated[
        float, Option(help="Seconds without a request, after which an episode ends, unscored.")
    ] = 3600,
    max_body_bytes: Annotated[int, Option(min=1, help="The largest request body.")] = 32_000_000,
    max_argument_bytes: Annotated[
        int | None, Option(min=1, help="The most that one call may send. Default: the suite's, usually 1 MB.")
    ] = None,
    json: Json = False,
    *,
    budget: dict[str, Any],
) -> None:
    """Serve isolated episodes over HTTP, each with vendor-shaped URLs and an MCP endpoint."""
    try:
        from callgym.server import Server, Settings
    except ModuleNotFoundError as error:
        raise UnavailableError(f"serve needs {error.name}. Run: pip install '.[server]'") from None

    from callgym.apis.inferred.tasks import from_openapi

    # A program that one of the user's tools starts for an agent would inherit it.
    os.environ.pop("CALLGYM_TOKEN", None)
    specs = [from_openapi(path) for path in dict.fromkeys(openapi or ())]
    settings = Settings(
        host=host,
        port=port,
        token=token,
        public_url=public_url,
        data=data,
        suites=[*(suite or ()), *specs],
        **budget,
        faults=faults,
        wait=wait,
        out=out,
        max_episodes=max_episodes,
        idle_seconds=idle_timeout,
        max_body_bytes=max_body_bytes,
        limits=Limits(argument_bytes=max_argument_bytes) if max_argument_bytes else None,
    )
    server = Server(settings)
    if json:
        inferred = {each.name: each.inferred for each in specs}
        # The user's own token is not repeated, since this output may go to a log.
        made = {} if token else {"token": server.token}
        print_json({"url": server.url, **made, **({"inferred": inferred} if inferred else {})})
    else:
        for each in specs:
            say(f"{each.inferred}\n\nIt is served as {each.name!r}, with {len(each.tasks)} generated tasks.\n")
        say(f"Serving on {server.url}. POST /episodes starts an episode; Ctrl-C stops the server.")
        if token is None:
            say(f"The control routes need the header 'Authorization: Bearer {server.token}'.")
        sys.stdout.flush()
    _keep_collections_short()
    _allow_many_connections()
    with suppress(KeyboardInterrupt):
        server.run()


def _keep_collections_short() -> None:
    """Freeze the objects that survive a long garbage collection, since each collection stops every thread.

    Episodes hold no cycles, so they are still freed.
    """
    began = 0.0

    def watch(phase: str, info: dict[str, int]) -> None:
        nonlocal began
        if info["generation"] == 2 and phase == "start":
            began = time.thread_time()
        elif info["generation"] == 2 and time.thread_time() - began > 0.03:
            gc.freeze()

    gc.freeze()
    gc.callbacks.append(watch)


def _allow_many_connections() -> None:
    """Raise the limit on open files. Under the usual 1,024, one agent's idle connections could block the others."""
    with suppress(ImportError, OSError, ValueError):
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
