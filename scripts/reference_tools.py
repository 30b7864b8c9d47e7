"""The parts of docs/reference.md that come from the commands' parsers and the runtimes' data."""

import argparse
import importlib
import pkgutil
from collections.abc import Iterator

from gpu_sandbox.base.resources import load_data
from gpu_sandbox.cli import commands, patchelf_options
from gpu_sandbox.spec.components import load_runtime, runtime_names


def table(head: list[str], rows: list[list[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *cells])


def _arguments(parser: argparse.ArgumentParser) -> Iterator[list[str]]:
    for each in parser._actions:
        value = ",".join(each.choices or ()) or str(each.metavar or each.dest.upper())
        words = [flag for flag in each.option_strings if flag.startswith("--")][:1]
        words += [value] * (each.nargs != 0)
        meaning = (each.help or "") % vars(each)
        if each.dest not in ("help", "json") and meaning != argparse.SUPPRESS:
            yield [f"`{' '.join(words)}`", meaning]


def describe_commands(undocumented: list[str]) -> Iterator[str]:
    """The paragraphs about each command. A flag with no help is added to `undocumented`."""
    yield "## Commands\n"
    yield (
        "All but `run` and `patchelf` take `--flagfile FILE`, with one flag a line, and"
        " `--verbosity 0`, which says what is being done.\n"
    )
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        parser = argparse.ArgumentParser()
        if found.name == "patchelf":
            rows = [[f"`{flag}`", text] for flag, text in patchelf_options.FLAGS.items()]
        else:
            module.add_arguments(parser)
            rows = [*_arguments(parser)]
        undocumented += [f"{found.name} {name}" for name, meaning in rows if not meaning]
        has_json = "--json" in parser.format_usage()
        yield f"### gpu-sandbox {found.name}\n"
        yield (module.__doc__ or "").partition("\n")[0] + " It takes `--json`." * has_json + "\n"
        yield table(["argument", "meaning"], rows)


def describe_runtimes() -> Iterator[str]:
    """The paragraphs about each runtime's components, and the variables that are set for it."""
    yield "## Components\n"
    yield "Those in bold are in a default sandbox.\n"
    for runtime in map(load_runtime, runtime_names()):
        rows = [
            [f"**{name}**" if each.default else name, each.features, ", ".join(each.requires)]
            for name, each in runtime.components.items()
        ]
        yield table([runtime.name, "needed for", "brings"], rows)
    yield "## Variables that are set\n"
    yield (
        "The launcher, the loader and `activate` point these at the sandbox, if it has the files."
        " One in which you have named a file is left alone, and `XLA_FLAGS` keeps your flags."
        " [`environment.bzl`](../runtimes/common/environment.bzl) has the conditions.\n"
    )
    rows = [
        [name, ", ".join(sorted({f"`{row['name']}`" for row in variables}))]
        for name, variables in load_data("common/environment.bzl")["VARIABLES"].items()
    ]
    yield table(["runtime", "variables"], rows)
