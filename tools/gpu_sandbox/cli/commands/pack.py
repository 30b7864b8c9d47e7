"""Write a sandbox, and a program, as reproducible tar layers."""

import argparse
from pathlib import Path
from typing import Any, BinaryIO

from gpu_sandbox.base import atomic
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.units import format_size
from gpu_sandbox.cli.common import (
    add_json,
    add_output,
    add_program,
    comma_list,
    print_json,
    read_program,
)
from gpu_sandbox.cli.report import check_output, count, print_table
from gpu_sandbox.model.sandbox import Note, Sandbox
from gpu_sandbox.ship import layer_index, pack
from gpu_sandbox.ship.compress import EXTENSIONS

_BY_EXTENSION = {v: k for k, v in EXTENSIONS.items()} | {".tgz": "gzip", ".tzst": "zstd"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", type=Path, help="the sandbox")
    add_output(parser, "PATH", "the tar, or with --split a folder")
    add("--split", choices=pack.SPLITS, default="none", help="write one tar for each of these")
    add("--compression", choices=EXTENSIONS, help="default: as the output is named, else gzip")
    add("--prefix", default=f"/{pack.PREFIX}", help="its folder in the image (%(default)s)")
    add("--roles", type=comma_list, default=pack.ROLES, help="some of " + ",".join(pack.ROLES))
    add_program(parser, "to add at its own path, less the files that the sandbox replaces")
    add("--max-size", default="", help="fail if the files add up to more, such as 2.5GB")
    add("--threads", type=int, default=0, help="default: every core; the bytes do not change")
    add_json(parser)


def _compression(output: Path, asked: str | None) -> str:
    named = next((v for k, v in _BY_EXTENSION.items() if output.name.lower().endswith(k)), None)
    if named and asked and named != asked:
        raise GpuSandboxError(
            output,
            f"has the wrong ending for --compression {asked}",
            f"End it with {EXTENSIONS[asked]}.",
        )
    if compression := named or asked:
        return compression
    raise GpuSandboxError(
        output,
        "does not have the ending of a tar file",
        "End it with .tar, .tar.gz or .tar.zst, or use --split.",
    )


def _write(
    options: argparse.Namespace, compression: str, layer: pack.Layer, stream: BinaryIO, file: str
) -> dict[str, Any]:
    """Write one layer, and return its row of the report."""
    pack.write(options.directory, layer, stream, options.prefix, compression, options.threads)
    return {"name": layer.name, "file": file, "size": stream.tell(), "files": layer.count()}


def _program_layers(
    sandbox: Sandbox, options: argparse.Namespace
) -> tuple[list[pack.Layer], list[str]]:
    """The layers of --program, and what they need of the base image."""
    program = read_program(options)
    if not program:
        return [], []
    from gpu_sandbox.ship import program_layer
    from gpu_sandbox.verify import fit

    layers = pack.program_layers(sandbox, options.roles, program, options.prefix, options.out)
    problems = [each for each in fit.check(sandbox, program) if not isinstance(each, Note)]
    if problems:
        details = "".join(f"\n  {each.path}: {each.message}" for each in problems)
        raise GpuSandboxError(sandbox.directory, "does not fit the program", f"Fix this:{details}")
    return layers, program_layer.outside_needs(program)


def run(options: argparse.Namespace) -> int:
    """Write the layers, and list them lowest first."""
    if options.threads < 0:
        options.usage_error("--threads cannot be negative")
    sandbox = Sandbox(options.directory, hashed=True)
    out, whole = options.out, options.split == "none"
    check_output(out, options.directory)
    compression = _compression(out, options.compression) if whole else options.compression or "gzip"
    programs, needs = _program_layers(sandbox, options)
    layers = pack.plan(sandbox, options.roles, options.split, options.max_size, programs)
    rows: list[dict[str, Any]] = []
    prefix = "/" + pack.clean_prefix(options.prefix).rstrip("/")
    report = {"compression": compression, "prefix": prefix, "layers": rows}
    report |= {"base_image_needs": needs} if programs else {}
    if whole:
        with atomic.new_file(out) as stream:
            rows.append(_write(options, compression, layers[0], stream, out.name))
    else:
        with atomic.new_directory(out, layer_index.earlier_layers) as folder:
            for layer in layers:
                file = layer.name + EXTENSIONS[compression]
                with open(folder / file, "xb") as stream:
                    rows.append(_write(options, compression, layer, stream, file))
            report = layer_index.write(folder, report)
    if options.json:
        print_json(report)
    else:
        print_table("<>>", [(r["file"], format_size(r["size"]), count(r["files"])) for r in rows])
        for need in needs:
            print(f"The base image must have {need}.")
    return 0
