"""`gpu-sandbox sbom`."""

from pathlib import Path

from gpu_sandbox.base import atomic
from gpu_sandbox.cli.common import parser_for
from gpu_sandbox.cli.report import check_output
from gpu_sandbox.ship import sbom


def main(argv: list[str]) -> int:
    """Print or write the bill, once every file is seen to match the manifest."""
    parser = parser_for("sbom")
    add = parser.add_argument
    add("directory", type=Path, help="the sandbox")
    add("-o", "--output", type=Path, help="a file to write, in place of standard output")
    add("--name", default="", help="what the bill calls the sandbox (default: cuda-sandbox, ...)")
    add("--version", default="", help="the sandbox's version (default: the runtime's)")
    add("--json", action="store_true", help="accepted as by the other reports; it is always JSON")
    options = parser.parse_args(argv)
    to_file = options.output not in (None, Path("-"))
    if to_file:
        check_output(options.output, options.directory)
    document = sbom.document(options.directory, options.name, options.version)
    if to_file:
        with atomic.new_file(options.output) as stream:
            stream.write(document)
    else:
        print(document.decode(), end="")
    return 0
