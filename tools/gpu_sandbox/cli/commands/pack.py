"""`gpu-sandbox pack`."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpu_sandbox.base import atomic
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.swap import Entry, entries
from gpu_sandbox.base.text import json_bytes, read_json
from gpu_sandbox.base.units import format_size
from gpu_sandbox.cli.common import comma_list, parser_for, print_json
from gpu_sandbox.cli.report import check_output, count, print_table
from gpu_sandbox.model import inventory
from gpu_sandbox.ship import pack
from gpu_sandbox.ship.compress import EXTENSIONS

INDEX = "layers.json"
_BY_EXTENSION = {v: k for k, v in EXTENSIONS.items()} | {".tgz": "gzip", ".tzst": "zstd"}


def _parser() -> argparse.ArgumentParser:
    parser = parser_for("pack", report=True)
    add = parser.add_argument
    add("directory", type=Path, help="the sandbox")
    add("-o", "--output", type=Path, required=True, help="the tar, or with --split a folder")
    add("--split", choices=pack.SPLITS, default="none", help="write one tar for each of these")
    add("--compression", choices=EXTENSIONS, help="default: as the output is named, else gzip")
    add("--prefix", default=f"/{pack.PREFIX}", help="its folder in the image (%(default)s)")
    add("--roles", type=comma_list, default=pack.ROLES, help="some of " + ",".join(pack.ROLES))
    add("--max-size", default="", help="fail if the files add up to more, such as 2.5GB")
    add("--threads", type=int, default=0, help="default: every core; the bytes do not change")
    return parser


def _compression(output: Path, asked: str | None) -> str:
    named = next((v for k, v in _BY_EXTENSION.items() if output.name.lower().endswith(k)), None)
    if named and asked and named != asked:
        raise GpuSandboxError(
            output, f"is not named as {asked} is", f"End it with {EXTENSIONS[asked]}."
        )
    if compression := named or asked:
        return compression
    raise GpuSandboxError(
        output, "is not named as a tar is", "End it with .tar, .tar.gz or .tar.zst, or use --split."
    )


def _earlier_layers(folder: Path) -> Iterator[Entry]:
    """What an earlier run wrote in `folder`. Raises at anything else."""
    remedy = "Name a new or empty folder."
    sizes = {}
    if (folder / INDEX).is_file():
        with contextlib.suppress(KeyError, TypeError):
            sizes = {
                row["file"]: row["size"] for row in read_json(folder / INDEX, remedy)["layers"]
            }
            sizes[INDEX] = (folder / INDEX).stat().st_size
    for name, status in entries(folder):
        if sizes.get(name) != status.st_size:
            raise GpuSandboxError(folder, f"holds {name}, which pack did not write", remedy)
        yield name, status


def _write(
    options: argparse.Namespace, compression: str, tars: list[tuple[pack.Layer, Path]]
) -> dict[str, Any]:
    for layer, path in tars:
        pack.write(options.directory, layer, path, options.prefix, compression, options.threads)
    rows = [
        {
            "name": layer.name,
            "file": path.name,
            "size": path.stat().st_size,
            "files": len(layer.files) + bool(layer.manifest),
        }
        for layer, path in tars
    ]
    prefix = "/" + pack.clean_prefix(options.prefix).rstrip("/")
    return {"compression": compression, "prefix": prefix, "layers": rows}


def main(argv: list[str]) -> int:
    """Write the layers, and list them lowest first."""
    parser = _parser()
    options = parser.parse_args(argv)
    if options.threads < 0:
        parser.error("--threads cannot be negative")
    sandbox = inventory.take(options.directory)
    check_output(options.output, options.directory, folder=options.split != "none")
    layers = pack.plan(sandbox, options.roles, options.split, options.max_size)
    if options.split == "none":
        compression = _compression(options.output, options.compression)
        report = _write(options, compression, [(layers[0], options.output)])
    else:
        compression = options.compression or "gzip"
        with atomic.new_directory(options.output, _earlier_layers) as folder:
            tars = [(layer, folder / (layer.name + EXTENSIONS[compression])) for layer in layers]
            report = _write(options, compression, tars)
            (folder / INDEX).write_bytes(json_bytes(report))
    if options.json:
        print_json(report)
    else:
        rows = report["layers"]
        print_table("<>>", [(r["file"], format_size(r["size"]), count(r["files"])) for r in rows])
    return 0
