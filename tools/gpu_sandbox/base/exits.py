"""How a command or a Bazel action ends: with an exit code and a message, never a traceback."""

import os
import signal
import sys
from collections.abc import Callable

from gpu_sandbox.base.errors import GpuSandboxError, restate
from gpu_sandbox.base.printing import printable
from gpu_sandbox.base.signals import unwind_on_signals


def exit_code_of(work: Callable[[], int]) -> int:
    """Run `work`, and report on standard error any failure that the user can fix."""
    unwind_on_signals()
    if hasattr(sys.stdout, "reconfigure"):  # File and symbol names need not be UTF-8.
        sys.stdout.reconfigure(errors="surrogateescape")
    try:
        code = work()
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
