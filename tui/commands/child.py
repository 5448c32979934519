"""Run a program so that its signals, its job control and its exit behave as if nothing stood in between.

It shares our process group and so our terminal: the keyboard's signals reach it directly, and all others are relayed.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

KEYBOARD = {signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP}
RELAYED = KEYBOARD | {signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
AWAITED = RELAYED | {signal.SIGCHLD}
IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def spawn(program: str, argv: Sequence[str], env: Mapping[str, str]) -> int:
    """Call this before any thread starts: each must inherit the blocked signals."""
    signal.signal(signal.SIGCHLD, lambda *_: None)  # macOS discards it otherwise
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
    return os.posix_spawn(program, list(argv), env, setsigmask=mask, setsigdef=IGNORED_BY_PYTHON)


def wait(pid: int) -> int:
    """Its exit code, or minus the signal that ended it."""
    while True:
        number, shared = _next_signal(pid)
        if number != signal.SIGCHLD:
            if not shared:
                os.kill(pid, number)
            continue
        changed, status = os.waitpid(pid, os.WNOHANG | os.WUNTRACED)
        if changed and not os.WIFSTOPPED(status):
            return os.waitstatus_to_exitcode(status)
        if changed:
            signal.raise_signal(signal.SIGSTOP)  # the shell watches us, not the child
            os.kill(pid, signal.SIGCONT)


def exit_like(code: int) -> NoReturn:
    if code < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-code})
        signal.raise_signal(-code)
    sys.exit(code)


def _next_signal(child: int) -> tuple[int, bool]:
    """A signal, and whether the child got it too."""
    if sys.platform == "linux":
        info = signal.sigwaitinfo(AWAITED)
        return info.si_signo, info.si_pid == child or (info.si_pid == 0 and info.si_signo in KEYBOARD)
    number = signal.sigwait(AWAITED)  # names no sender
    return number, number in KEYBOARD and _in_foreground()


def _in_foreground() -> bool:
    try:
        with open("/dev/tty") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
