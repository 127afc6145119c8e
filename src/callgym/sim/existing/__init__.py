"""Services made of tools that the user already has: Python code, or an MCP server."""
