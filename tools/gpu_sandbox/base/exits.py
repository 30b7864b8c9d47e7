"""How a command or a Bazel action ends: with an exit code and a message, never a traceback."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError, restate
from gpu_sandbox.base.printing import naming_standard_output, printable
from gpu_sandbox.base.signals import unwind_on_signals


def exit_code_of(work: Callable[[], int]) -> int:
    """Run `work`, and report on standard error any failure that the user can fix."""
    unwind_on_signals()
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller closed it, as with `>&-`.
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    if hasattr(sys.stdout, "reconfigure"):  # File and symbol names need not be UTF-8.
        sys.stdout.reconfigure(errors="surrogateescape")
    try:
        code = work()
        with naming_standard_output():
            sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (GpuSandboxError, OSError, MemoryError) as error:
        print(printable(f"gpu-sandbox: {restate(error)}"), file=sys.stderr)
        return 1
