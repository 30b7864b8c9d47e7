"""Run a command with a sandbox's GPU libraries."""

import argparse
import contextlib
import os
import signal
from pathlib import Path

from gpu_sandbox.launch.programs import locate
from gpu_sandbox.packages.lock import SEALS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", help="the sandbox")
    parser.add_argument(
        "--seal",
        choices=SEALS,
        help="seal the PJRT plugin and what it loads, or every load in the command and its "
        "children (default: the sandbox's own)",
    )
    parser.add_argument(
        "--trace", metavar="FILE", help="add the sandbox's files that the command uses to FILE"
    )


def _parse(argv: list[str]) -> argparse.Namespace:
    """The command's own words are not parsed: no flag file is read, and no `--` is dropped."""
    parser = argparse.ArgumentParser(
        prog="gpu-sandbox run",
        usage="%(prog)s [--seal {plugin,process}] [--trace FILE] DIR -- COMMAND ...",
        description=__doc__,
        allow_abbrev=False,
    )
    add_arguments(parser)
    # Ours end at `--`, or at the second word that is neither a flag nor a flag's value.
    end, has_directory = 0, False
    while end < len(argv) and argv[end] != "--":
        if not argv[end].startswith("-"):
            if has_directory:
                break
            has_directory = True
        end += 2 if argv[end] in ("--seal", "--trace") else 1
    options = parser.parse_args(argv[:end])
    options.command = argv[end + 1 :] if argv[end : end + 1] == ["--"] else argv[end:]
    if not options.command:
        parser.error("name a command after --")
    return options


def _callers_environment() -> dict[bytes, bytes]:
    """Under the C locale Python sets LC_CTYPE as it starts. The kernel has what it was given."""
    environ = dict(os.environb)
    with contextlib.suppress(OSError):
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
        environ.pop(b"LC_CTYPE", None)
        environ.update(
            each.partition(b"=")[::2] for each in entries if each.startswith(b"LC_CTYPE=")
        )
    return environ


def main(argv: list[str]) -> int:
    """Become the launcher, which becomes the command."""
    options = _parse(argv)
    given = {"--seal": options.seal, "--trace": options.trace}
    flags = [f"{flag}={value}" for flag, value in given.items() if value is not None]
    words = [*locate(options.directory).launcher(*flags), *options.command]
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(words[0], words, _callers_environment())
