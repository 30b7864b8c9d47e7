"""`gpu-sandbox prune`."""

import dataclasses
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.units import format_size
from gpu_sandbox.cli.common import parser_for, print_json
from gpu_sandbox.vendors.rocm import targets
from gpu_sandbox.vendors.rocm.prune import Report, prune


def main(argv: list[str]) -> int:
    """Prune a folder into a new one and report the saving."""
    parser = parser_for("prune", report=True)
    parser.add_argument("directory", type=Path, help="a ROCm tree, a sandbox or any folder")
    parser.add_argument("--out", required=True, type=Path, help="the new folder")
    parser.add_argument(
        "--gpu-targets",
        "--gpu_targets",
        required=True,
        action="append",
        metavar="LIST",
        help="the GPUs to keep, as gfx90a:xnack-,gfx1100, or `all`",
    )
    parser.add_argument(
        "--keep-prefixes",
        action="store_true",
        help="leave build prefixes in CMake and pkg-config files as they are",
    )
    options = parser.parse_args(argv)
    if not "".join(options.gpu_targets).strip(" ,;"):  # As from a shell variable that is unset.
        raise GpuSandboxError("--gpu-targets", "is empty", "Name the GPUs to keep, or `all`.")
    gpus = targets.parse_list(options.gpu_targets)
    report = prune(options.directory, options.out, gpus, relocating=not options.keep_prefixes)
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
    for path in report.relocated:
        print(f"relocated  {path}")
    for note in report.notes:
        print(f"note       {note}")
    for problem in report.problems:
        print(f"problem    {problem}")
