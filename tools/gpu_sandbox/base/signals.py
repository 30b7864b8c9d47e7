"""Lets a signal stop a command without leaving its temporary files behind."""

import signal
from collections.abc import Callable
from types import FrameType


def unwind_on_signals() -> None:
    """Make SIGTERM and SIGHUP raise SystemExit, so that `finally` blocks run as on Ctrl-C."""

    def stop(number: int, _: FrameType | None) -> None:
        raise SystemExit(128 + number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, stop)


def finish_despite_signals(step: Callable[[], object]) -> None:
    """Run `step` to its end, starting it again if a signal interrupts, and only then stop."""
    try:
        step()
    except (KeyboardInterrupt, SystemExit):
        finish_despite_signals(step)
        raise
