"""An MCP server on the official package. `mcp_shop.py FOLDER [PORT]` notes each call in FOLDER/calls.

FOLDER/tools.json, if there is one, replaces its list. While FOLDER/away exists, it does not start.
"""

import json
import os
import sys
from pathlib import Path

FOLDER = Path(sys.argv[1])
if (FOLDER / "away").exists():
    sys.exit(f"Cannot sign in with {os.environ.get('SHOP_TOKEN')}")

import anyio  # noqa: E402
import uvicorn  # noqa: E402
from mcp import MCPError, types  # noqa: E402
from mcp.server import Server  # noqa: E402
from mcp.server.stdio import stdio_server  # noqa: E402

ORDER = {"type": "object", "properties": {"number": {"type": "string"}}, "required": ["number"]}
REFUND = {
    **ORDER,
    "properties": {
        "number": {"type": "string"},
        "amount": {"type": "number", "default": 10},
        "note": {"type": ["string", "null"], "default": None},
    },
}
TOOLS = [
    {"name": "find", "description": "Find an order.", "inputSchema": ORDER},
    {"name": "refund", "description": "Refund it.", "inputSchema": REFUND, "annotations": {"readOnlyHint": True}},
]
PAGE = 50


async def list_tools(context, params):
    tools = json.loads((FOLDER / "tools.json").read_text()) if (FOLDER / "tools.json").exists() else TOOLS
    start = int(params.cursor) if params and params.cursor else 0
    page = [types.Tool.model_validate(each) for each in tools[start : start + PAGE]]
    return types.ListToolsResult(tools=page, next_cursor=str(start + PAGE) if start + PAGE < len(tools) else None)


def text(said, **more):
    return types.CallToolResult(content=[types.TextContent(text=said)], **more)


async def call_tool(context, params):
    """The order's number says how the call goes."""
    with (FOLDER / "calls").open("a") as calls:
        print(json.dumps([params.name, params.arguments]), file=calls)
    token = context.request.headers["authorization"].split()[1] if context.request else os.environ.get("SHOP_TOKEN")
    match params.arguments.get("number"):
        case "die":
            os._exit(1)
        case "hang":
            await anyio.sleep_forever()
        case "ask":
            return types.InputRequiredResult(request_state="again")
        case "crash":
            raise MCPError(types.INTERNAL_ERROR, f"Broke with {token}")
        case "refuse":
            raise MCPError(types.INVALID_PARAMS, f"No such order for {token}")
        case "fail":
            return text(f"Declined for {token}", is_error=True)
        case "echo":
            print(f"Using {token}", file=sys.stderr, flush=True)
            return text(f"Signed in with {token}")
        case "process":
            return text("", structured_content={"id": os.getpid(), "environment": sorted(os.environ)})
        case "data":
            return text("An order.", structured_content={"number": "A-7", "total": 12.1})
        case "huge":
            return text("x" * 2_000_000)
        case "mixed":
            resource = types.TextResourceContents(uri="shop://terms", text="No returns.")
            picture = types.ImageContent(data="AAAA", mime_type="image/png")
            link = types.ResourceLink(name="invoice", uri="shop://invoice")
            return types.CallToolResult(content=[picture, types.EmbeddedResource(resource=resource), link])
    return text(f"{params.name} {params.arguments.get('number')} is done")


server = Server("shop", on_list_tools=list_tools, on_call_tool=call_tool)


async def over_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


def with_a_token(app):
    async def guarded(scope, receive, send):
        if scope["type"] != "http" or dict(scope["headers"]).get(b"authorization", b"").startswith(b"Bearer "):
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 401})
        return await send({"type": "http.response.body"})

    return guarded


if len(sys.argv) > 2:
    uvicorn.run(with_a_token(server.streamable_http_app()), host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
else:
    anyio.run(over_stdio)
