"""`aperture mcp`."""

import click


@click.command("mcp")
def command() -> None:
    """Serve the model's four context tools over standard input and output."""
    import asyncio

    from aperture_ctx.addon.mcp import serve

    asyncio.run(serve())
