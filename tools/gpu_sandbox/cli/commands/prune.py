"""Copy a ROCm folder with only the kernels of some GPUs."""

import argparse
import dataclasses
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.units import format_size
from gpu_sandbox.cli.common import add_json, add_output, print_json
from gpu_sandbox.vendors.rocm import targets
from gpu_sandbox.vendors.rocm.prune import Report, prune


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, help="a ROCm tree, a sandbox or any folder")
    add_output(parser, "DIR", "the new folder")
    parser.add_argument(
        "--gpu-targets",
        "--gpu_targets",
        action="append",
        metavar="LIST",
        help="the GPUs to keep, as gfx90a:xnack-,gfx1100, or `all`",
    )
    parser.add_argument(
        "--compress",
        action="store_true",
        help="store code objects as compressed offload bundles, which need HIP 6.2 or later",
    )
    parser.add_argument(
        "--keep-prefixes",
        action="store_true",
        help="leave build prefixes in CMake and pkg-config files as they are",
    )
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    if not options.gpu_targets and not options.compress:
        options.usage_error("give --gpu-targets, --compress or both")
    lists = options.gpu_targets or ["all"]
    if not "".join(lists).strip(" ,;"):  # As from a shell variable that is unset.
        raise GpuSandboxError("--gpu-targets", "is empty", "Name the GPUs to keep, or `all`.")
    gpus = targets.parse_list(lists)
    report = prune(
        options.directory,
        options.out,
        gpus,
        relocating=not options.keep_prefixes,
        compress=options.compress,
    )
    if options.json:
        saved = report.bytes_before - report.bytes_after
        print_json({**dataclasses.asdict(report), "bytes_saved": saved})
    else:
        _print(report, options.out)
    return 0


def _print(report: Report, output: Path) -> None:
    saved = report.bytes_before - report.bytes_after
    print(f"found      {', '.join(report.available_targets) or 'no GPU code'}")
    print(f"kept       {', '.join(report.gpu_targets) or 'all'}")
    print(f"before     {format_size(report.bytes_before)} in {report.files_before} files")
    print(
        f"after      {format_size(report.bytes_after)} in {report.files_after} files, at {output}"
    )
    print(f"saved      {format_size(saved)} ({saved / max(report.bytes_before, 1):.0%})")
    if report.compressed:
        print(f"compressed {len(report.compressed)} files")
    for path in report.relocated:
        print(f"relocated  {path}")
    for note in report.notes:
        print(f"note       {note}")
    for problem in report.problems:
        print(f"problem    {problem}")
