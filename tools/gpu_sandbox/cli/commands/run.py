"""Run a command with a sandbox's GPU libraries."""

import argparse
import os
import signal
import sys

from gpu_sandbox.launch import command
from gpu_sandbox.launch.locate import locate
from gpu_sandbox.spec.policy import SEALS


def _parse(argv: list[str]) -> argparse.Namespace:
    """The command's own words are not parsed: no flag file is read, and no `--` is dropped."""
    parser = argparse.ArgumentParser(
        prog="gpu-sandbox run",
        usage="%(prog)s [--seal {plugin,process}] [--trace FILE] DIR -- COMMAND ...",
        description=__doc__,
        allow_abbrev=False,
    )
    parser.add_argument("directory", metavar="DIR", help="the sandbox")
    parser.add_argument(
        "--seal",
        choices=SEALS,
        help="seal the PJRT plugin and what it loads, or every load in the command and its "
        "children (default: the sandbox's own)",
    )
    parser.add_argument(
        "--trace", metavar="FILE", help="add the sandbox's files that the command opens to FILE"
    )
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


def main(argv: list[str]) -> int:
    """Become the command, so that its signals, terminal and exit code are its own."""
    options = _parse(argv)
    root, runtime = locate(options.directory)
    words, environ = command.prepare(root, runtime, options.command, options.seal, options.trace)
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(words[0], words, environ)
    except (OSError, ValueError) as error:
        problem, code = command.explain_failure(words[0], error)
        print(f"gpu-sandbox: {problem}", file=sys.stderr)
        return code
