"""The MCP server. It declares the tools and acknowledges each call; the proxy answers it (design, section 5)."""

from importlib.metadata import version

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from aperture_ctx.engine.tools.declarations import ACKNOWLEDGEMENT, INSTRUCTIONS, TOOLS

# No tool touches the user's files or the client's history, and Claude Code's plan mode runs only read-only ones.
HARMLESS = types.ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False)
ALWAYS_LOADED = {"anthropic/alwaysLoad": True}


async def _list_tools(
    _context: ServerRequestContext, _page: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=name, description=description, input_schema=schema, annotations=HARMLESS, _meta=ALWAYS_LOADED
            )
            for name, (description, schema) in TOOLS.items()
        ]
    )


async def _acknowledge(_context: ServerRequestContext, call: types.CallToolRequestParams) -> types.CallToolResult:
    """Whatever the arguments: only the proxy knows enough to say what is wrong with them."""
    known = call.name in TOOLS
    text = ACKNOWLEDGEMENT if known else f"Aperture has no such tool. It has {', '.join(TOOLS)}."
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=not known)


async def serve() -> None:
    """On standard input and output, until the client closes them."""
    server = Server(
        "aperture",
        version=version("aperture-context"),
        instructions=INSTRUCTIONS,
        on_list_tools=_list_tools,
        on_call_tool=_acknowledge,
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
