"""A replay through the real proxy, slowly enough to follow in the dashboard."""

from aperture_ctx.tui.dashboard.app import run_dashboard
from aperture_ctx.tui.replay.player import Player
from aperture_ctx.tui.replay.session import Session
from aperture_ctx.tui.simulation.stage import open_stage

SHOW_SECONDS = 60
PAUSES = 0.05, 1.0  # the least and the most between two requests


def watch(session: Session, name: str) -> None:
    """Only inside `scratch_home`."""
    player, client, now = Player(session), session.client, session.steps[0].at
    pause = min(max(SHOW_SECONDS / len(session.steps), PAUSES[0]), PAUSES[1])
    with open_stage(player.answer) as stage:

        def play() -> None:
            nonlocal now
            for played in player.play(lambda body, at: stage.send(client.path, client.headers(), body, at)):
                now = played.step.at
                if stage.over.wait(pause):
                    return

        with stage.playing(play):
            run_dashboard(f"REPLAY of {name}: offline, and nothing is kept", clock=lambda: now)
