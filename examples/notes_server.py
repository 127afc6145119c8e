"""An MCP server that `callgym.from_mcp` can use: it has a tool to reset its state, and one to read it."""

from mcp.server.mcpserver import MCPServer

server, notes = MCPServer("notes"), {}


@server.tool()
def add_note(text: str) -> str:
    """Add a note, and return its id."""
    notes[id := f"note_{len(notes) + 1}"] = {"text": text}
    return id


@server.tool()
def reset():
    notes.clear()


@server.tool()
def dump() -> dict:
    return {"notes": notes}


if __name__ == "__main__":
    server.run()
