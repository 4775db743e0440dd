"""Tools that an MCP server offers. Only `connection` needs the `mcp` package."""
