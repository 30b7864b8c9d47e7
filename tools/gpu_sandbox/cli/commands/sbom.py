"""Write a sandbox's CycloneDX bill of materials."""

import argparse
from pathlib import Path

from gpu_sandbox.base import atomic
from gpu_sandbox.cli.common import add_output
from gpu_sandbox.cli.report import check_output
from gpu_sandbox.ship import sbom


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", type=Path, help="the sandbox")
    add_output(parser, "FILE", "a file to write, in place of standard output", required=False)
    add("--name", default="", help="what the bill calls the sandbox (default: cuda-sandbox, ...)")
    add("--version", default="", help="the sandbox's version (default: the runtime's)")
    add("--json", action="store_true", help="accepted as by the other reports; it is always JSON")


def run(options: argparse.Namespace) -> int:
    """Print or write the bill, after checking every file against the manifest."""
    arguments = options.directory, options.name, options.version
    if options.out in (None, Path("-")):
        print(sbom.document(*arguments).decode(), end="")
    else:
        check_output(options.out, options.directory)
        with atomic.new_file(options.out) as stream:
            stream.write(sbom.document(*arguments))
    return 0
