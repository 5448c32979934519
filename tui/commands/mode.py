"""Why the autopilot may not be cutting, as far as the config file tells."""

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import config_file
from aperture_ctx.engine.settings import read_settings
from aperture_ctx.engine.words import Mode


def unusual_mode() -> str:
    """Nothing for `auto`. While the file is broken, only the proxy knows which mode holds."""
    try:
        mode = read_settings(config_file()).mode
    except ApertureError:
        return "the config is broken; see `aperture doctor`"
    return "" if mode is Mode.AUTO else f"{mode} mode, no automatic cuts"
