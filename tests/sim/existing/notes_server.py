"""An MCP server of notes, written with the SDK. With a port as its argument it serves HTTP."""

import json
import os
import sys
import time
import uuid

from mcp import MCPError, types
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("notes", log_level="CRITICAL")
READ = types.ToolAnnotations(read_only_hint=True)
state = {"notes": {}, "files": {f"f_{number}": {} for number in range(9)}}


class Note(BaseModel):
    text: str


@server.tool()
def reset(records: dict):
    state["notes"] = {"n_1": {"text": "milk"}, **records.get("notes", {})}


@server.tool()
def dump() -> dict:
    return state


@server.resource("notes://state")
def whole() -> str:
    return json.dumps(state)


@server.tool(annotations=READ)
def list_notes() -> list[str]:
    """List the ids of the notes."""
    return list(state["notes"])


@server.tool()
def add_note(note: Note):
    """Add a note."""
    state["notes"][id := f"n_{len(state['notes']) + 100}"] = {"text": note.text}
    return {"id": id}


@server.tool()
def delete_note(note_id: str):
    """Delete a note."""
    if state["notes"].pop(note_id, None) is None:
        raise ToolError("There is no such note.")


if os.environ.get("NOTES_TROUBLE"):

    @server.tool()
    def delete_file(file_id: str):
        """Delete a file, which `reset` does not put back."""
        del state["files"][file_id]

    @server.tool()
    def wipe():
        state["notes"] = {}

    @server.tool(annotations=READ)
    def process():
        return {"pid": os.getpid(), "environment": dict(os.environ), "run": uuid.uuid4().hex}

    @server.tool()
    async def trouble(kind: str):
        if kind == "die":
            os._exit(1)
        if kind == "hang":
            time.sleep(600)
        if kind == "crash":
            raise ConnectionError("The database is down")
        if kind == "refuse":
            raise MCPError(types.INVALID_PARAMS, "No such kind")
        raise MCPError(types.INTERNAL_ERROR, "The database is down")


async def paged(context, call_next):
    """Gives the tools two at a time."""
    result = await call_next(context)
    if context.method != "tools/list":
        return result
    start = int((context.params or {}).get("cursor") or 0)
    more = {"nextCursor": str(start + 2)} if start + 2 < len(result["tools"]) else {}
    return {**result, "tools": result["tools"][start : start + 2], **more}


if __name__ == "__main__":
    server.middleware.append(paged)
    server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
