"""The environment of a run, and the way back to the user's own from inside it."""

import json
import os
from collections.abc import Mapping

from aperture_ctx.addon.clients.base import decoded

REPLACED = "APERTURE_REPLACED"  # for a run inside this one: each variable that we set, with the value that it had


def users_environ() -> dict[str, str]:
    """The environment without what an enclosing run put there, so that the proxy never becomes its own upstream."""
    environ = dict(os.environ)
    replaced = decoded(environ.pop(REPLACED, ""), dict[str, tuple[str, str | None]]) or {}
    for name, (ours, theirs) in replaced.items():
        if environ.get(name) == ours:
            del environ[name]
            if theirs is not None:
                environ[name] = theirs
    return environ


def replacing(environ: Mapping[str, str], ours: Mapping[str, str]) -> dict[str, str]:
    return {**environ, **ours, REPLACED: json.dumps({name: (value, environ.get(name)) for name, value in ours.items()})}
