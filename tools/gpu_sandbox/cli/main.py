"""Finds the command, imports only that one, and turns errors into messages."""

import contextlib
import importlib
import os
import pkgutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType

from gpu_sandbox import __version__
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.exits import exit_code_of
from gpu_sandbox.base.printing import PrintableStream
from gpu_sandbox.base.text import read_text
from gpu_sandbox.cli import commands


def _with_flag_files_read(argv: Iterable[str], reading: Sequence[str] = ()) -> Iterator[str]:
    """absl would read them with no limit on size, and keep a byte order mark."""
    words = iter(argv)
    for word in words:
        flag, has_value, value = word.partition("=")
        if flag not in ("--flagfile", "-flagfile"):
            yield from [word, *words] if word == "--" else [word]
            continue
        path = os.path.expanduser(value if has_value else next(words, ""))
        if not path or os.path.realpath(path) in reading:
            cause = f"{path} names itself" if path else "names no file"
            raise GpuSandboxError("--flagfile", cause, "Name a file with one flag a line.")
        lines = (line.strip() for line in read_text(Path(path)).split("\n"))
        flags = (line for line in lines if line and not line.startswith(("#", "//")))
        yield from _with_flag_files_read(flags, [*reading, os.path.realpath(path)])


def _parse_and_run(modules: dict[str, ModuleType], argv: list[str]) -> int:
    """absl adds --flagfile and --verbosity to each command's own flags."""
    import logging

    from absl import logging as absl_logging
    from absl.flags import argparse_flags

    parser = argparse_flags.ArgumentParser(prog="gpu-sandbox", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"gpu-sandbox {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in modules.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        if not hasattr(module, "main"):
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run, usage_error=subparser.error)
    if not argv:
        parser.exit(2, parser.format_help())
    options = parser.parse_args([*_with_flag_files_read(argv)])
    absl_logging.use_absl_handler()
    absl_logging.get_absl_handler().setFormatter(logging.Formatter("gpu-sandbox: %(message)s"))
    with contextlib.redirect_stdout(PrintableStream(sys.stdout)):
        return int(options.run(options))


def _dispatch(argv: list[str]) -> int:
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    name = argv[0] if argv else ""
    wanted = [name] if name in names else names
    modules = {each: importlib.import_module(f"{commands.__name__}.{each}") for each in wanted}
    if hasattr(modules.get(name), "main"):  # Its arguments follow another program's rules.
        return int(modules[name].main(argv[1:]))
    return _parse_and_run(modules, ["--help"] if name == "help" else argv)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    return exit_code_of(lambda: _dispatch(list(sys.argv[1:] if argv is None else argv)))
