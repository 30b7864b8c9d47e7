"""The actions of a `tensile_library` beside plain TensileCreateLibrary, on the same logic files.

Run it as `python -m benchmarks.tensile`. It fetches the locked compiler and Tensile (90 MB) through
apt, and takes twenty minutes a round. The peer needs the host's clang-offload-bundler-19.
"""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import tensile_actions
from benchmarks.measure import Contender, race
from gpu_sandbox.base.claim import remove_tree
from gpu_sandbox.base.units import format_size

# What Debian's hipcc makes of Tensile's command line.
_HIPCC = """\
[ "$1" = --version ] && exec echo "HIP version: 5.7.1"
shift
exec {clang} -x hip -O3 --cuda-device-only -mcode-object-version=4 \\
  -mllvm -amdgpu-early-inline-all=true -mllvm -amdgpu-function-calls=false "$@"
"""


def _plain(root: Path, gpu: str, logic: Path, out: Path) -> Contender:
    clang = str(root / "llvm/bin/clang")
    scripts = {
        "hipcc": _HIPCC.format(clang=shlex.join([clang, *tensile_actions.compiler_flags(root)])),
        "assembler": f'exec {shlex.quote(clang)} -no-canonical-prefixes "$@"\n',
    }
    (root / "bin").mkdir()
    for name, text in scripts.items():
        (root / "bin" / name).write_text("#!/bin/sh\n" + text)
        (root / "bin" / name).chmod(0o755)
    bundler = shutil.which("clang-offload-bundler-19") or sys.exit("Install clang-tools-19.")
    (root / "llvm/bin/clang-offload-bundler").symlink_to(bundler)
    env = {
        "PATH": f"{root}/bin:{os.defpath}",
        "PYTHONPATH": str(root / "python"),
        "TENSILE_ROCM_ASSEMBLER_PATH": str(root / "bin/assembler"),
        "TENSILE_ROCM_OFFLOAD_BUNDLER_PATH": bundler,
    }
    start = "from Tensile.TensileCreateLibrary import *; TensileCreateLibrary()"
    # With more jobs it takes more CPU time, since it starts a process for every few kernels.
    flags = ["--jobs=1", "--merge-files", "--code-object-version=V4", "--ignore-asm-cap-cache"]
    command = [sys.executable, "-c", start, *flags, f"--architecture={gpu}", str(logic), str(out)]
    return Contender(
        "`TensileCreateLibrary`", [*command, "HIP"], lambda: remove_tree(out), root, env
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", default="gfx1030")
    parser.add_argument("--logic", default="*_SB*.yaml", help="a pattern of the files' names")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        root, logic, plain, ours = (Path(name, each) for each in ("root", "in", "plain", "ours"))
        catalogue = tensile_actions.install(root, Path(name, "downloads"))
        files = [
            root / "logic" / path
            for path, (gpu, _) in catalogue.logic.items()
            if gpu in (options.gpu, "fallback") and Path(path).match(options.logic)
        ]
        for file in files:
            copy = logic / file.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)

        def clean() -> None:
            for folder in (ours, ours.with_suffix(".parts"), root / "capabilities"):
                remove_tree(folder)

        actions = [sys.executable, "-m", "benchmarks.tensile_actions", str(root), options.gpu]
        contenders = [
            _plain(root, options.gpu, logic, plain),
            Contender("`tensile_library`", [*actions, ours, *files], clean),
        ]
        results = race(contenders, options.rounds)
        print(f"| {len(files)} logic files | CPU time | ratio | peak memory | size |")
        print("|---|---|---|---|---|")
        for each, folder in zip(results, (plain / "library", ours), strict=True):
            size = format_size(sum(path.stat().st_size for path in folder.iterdir()))
            time = f"{each.cpu_seconds:.0f} s | {each.cpu_seconds / results[0].cpu_seconds:.2f}"
            print(f"| {each.name} | {time} | {each.peak_mib:.0f} MiB | {size} |")


if __name__ == "__main__":
    main()
