"""`aperture demo`: the real proxy and dashboard, with a simulated agent and provider."""

import click

PACE = 1.0  # seconds for a request


@click.command("demo")
def command() -> None:
    """Watch Aperture work on a simulated agent; needs no key, client or network."""
    from aperture_ctx.tui.dashboard.app import run_dashboard
    from aperture_ctx.tui.demo import story

    with story.on_stage(PACE) as agent, agent.stage.playing(lambda: story.tell(agent)):
        run_dashboard(story.BANNER)
