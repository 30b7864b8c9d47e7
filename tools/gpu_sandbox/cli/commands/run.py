"""`gpu-sandbox run DIR -- COMMAND`."""

import argparse
import errno
import os
import re
import signal
import sys
from collections.abc import Sequence

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.cli.main import COMMANDS
from gpu_sandbox.launch import environment
from gpu_sandbox.launch.locate import locate

_NOT_RUNNABLE, _NOT_FOUND = 126, 127  # As shells report them.


def _parse(argv: list[str]) -> tuple[str, list[str]]:
    """Nothing after `--` is parsed: no flag file is read, and no further `--` is dropped."""
    if len(argv) > 2 and argv[1] == "--" and not argv[0].startswith("-"):
        return argv[0], argv[2:]
    parser = argparse.ArgumentParser(
        prog="gpu-sandbox run", usage="%(prog)s DIR -- COMMAND ...", description=COMMANDS["run"]
    )
    parser.add_argument("directory", metavar="DIR", help="the sandbox")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a program and its arguments")
    arguments = parser.parse_args(argv)
    if not arguments.command:
        parser.error("name a command after --")
    return arguments.directory, arguments.command


def _refuse_deaf_python(command: Sequence[str]) -> None:
    """A Python that ignores PYTHONPATH or site would quietly use pip's CUDA."""
    if not re.fullmatch(r"python[0-9.]*t?", os.path.basename(command[0])):
        return
    words = iter(command[1:])
    for word in words:
        flags = re.match("-([^cmWX-]*)(.?)(.*)", word)
        if not flags or word in ("-", "--"):
            return
        if deaf := re.search("[EIS]", flags[1]):
            raise GpuSandboxError(
                command[0],
                f"with -{deaf[0]} it cannot be told about the sandbox",
                "Leave that flag out, or call gpu_sandbox.activate in the script.",
            )
        if flags[2] in ("c", "m"):
            return
        if flags[2] in ("W", "X") and not flags[3]:
            next(words, None)


def main(argv: list[str]) -> int:
    """Become the command, so that its signals, terminal and exit code are its own."""
    directory, command = _parse(argv)
    root, runtime = locate(directory)
    _refuse_deaf_python(command)
    environ = environment.for_command(runtime.name, root, os.environ)
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environ)
    except (OSError, ValueError) as error:
        missing = not isinstance(error, OSError) or error.errno == errno.ENOENT
        cause = "there is no such command" if missing else "it is not an executable program"
        remedy = "Name a program after --, such as `python script.py`."
        print(f"gpu-sandbox: {GpuSandboxError(command[0], cause, remedy)}", file=sys.stderr)
        return _NOT_FOUND if missing else _NOT_RUNNABLE
