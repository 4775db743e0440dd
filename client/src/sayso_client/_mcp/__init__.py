"""`sayso-mcp`: a gateway between an MCP client and a stdio server, which holds each tool call for approval."""
