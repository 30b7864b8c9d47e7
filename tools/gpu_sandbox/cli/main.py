"""Picks the subcommand, imports only that one, and turns errors into messages."""

import importlib
import json
import os
import signal
import sys
from collections.abc import Sequence

from gpu_sandbox import __version__
from gpu_sandbox.base.errors import GpuSandboxError, from_os_error

# Each is a module here with `main(argv) -> int`.
COMMANDS = {
    "assemble": "make a sandbox from a lock, without Bazel",
    "verify": "prove that a sandbox is complete, without running it",
    "run": "run a command so that JAX uses a sandbox",
    "doctor": "check this host, and load every library of a sandbox",
    "show": "print a sandbox's sizes and dependencies",
    "diff": "say what differs between two sandboxes",
    "pack": "write a sandbox as reproducible tar layers",
    "sbom": "write a sandbox's CycloneDX bill of materials",
    "lock": "write a lock for a plugin version",
    "prune": "copy a ROCm tree, keeping the kernels of some GPUs only",
    "patchelf": "read and edit ELF files, with patchelf's flags",
}


def _usage() -> str:
    rows = "".join(f"  {name:<10}{summary}\n" for name, summary in COMMANDS.items())
    return f"usage: gpu-sandbox COMMAND [--help] ...\n\n{rows}"


def _dispatch(argv: list[str]) -> int:
    name = argv[0] if argv else ""
    if name in COMMANDS:
        return int(importlib.import_module(f"gpu_sandbox.cli.commands.{name}").main(argv[1:]))
    if name == "_action":
        with open(argv[2], encoding="utf-8", errors="surrogateescape") as stream:
            request = json.load(stream)
        importlib.import_module(f"gpu_sandbox.actions.{argv[1]}").run(request)
    elif name == "--version":
        print(f"gpu-sandbox {__version__}")
    elif name in ("-h", "--help", "help"):
        print(_usage(), end="")
    else:
        unknown = f"gpu-sandbox: there is no command {name!r}.\n" if name else ""
        print(unknown + _usage(), end="", file=sys.stderr)
        return 2
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    # Unwinding on SIGTERM removes partial outputs.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if hasattr(sys.stdout, "reconfigure"):  # File and symbol names need not be UTF-8.
        sys.stdout.reconfigure(errors="surrogateescape")
    try:
        code = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (GpuSandboxError, OSError) as error:
        message = from_os_error(error) if isinstance(error, OSError) else error
        print(f"gpu-sandbox: {message}", file=sys.stderr)
        return 1
