"""Runs the actions of a `tensile_library` one after another, with no Bazel.

As a command: `python -m benchmarks.tensile_actions ROOT GPU OUTPUT LOGIC...`, after `install`.
"""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.base.resources import runtimes_dir
from gpu_sandbox.packages import deb_apt, deb_lock
from gpu_sandbox.vendors.rocm import compiler
from gpu_sandbox.vendors.rocm.generator import source

_LAUNCHER = Path(__file__).parents[1] / "tools/launch.py"


def fetch(lock: str, downloads: Path) -> list[Path]:
    """The files of one of the shipped locks. Those in `downloads` are not fetched again."""
    packages = deb_lock.read(runtimes_dir() / f"rocm/{lock}.lock.json").packages
    for package in packages:
        file = downloads / package.file
        if not file.exists() or sha256_of(file) != package.sha256:
            deb_apt.download(package, downloads, deb_apt.mirrors())
    return [downloads / package.file for package in packages]


def install(root: Path, downloads: Path) -> source.Catalogue:
    """Put the locked compiler and Tensile into `root`."""
    compiler.install(fetch("compiler", downloads), root)
    return source.install(fetch("tensile", downloads), root)


def compiler_flags(root: Path) -> list[str]:
    """What the target of @hip_compiler gives."""
    headers = (
        root / "sysroot/usr/include" / each for each in ("c++/12", "x86_64-linux-gnu/c++/12")
    )
    flags = [f"--rocm-path={root}", f"--sysroot={root}/sysroot"]
    flags += ["-no-canonical-prefixes", "-fintegrated-cc1"]
    return flags + [f"-stdlib++-isystem{folder}" for folder in headers]


def _act(root: Path, action: str, output: Path, **fields: object) -> str:
    tools = {"python": root / "python", "clang": root / "llvm/bin/clang"}
    request = {**tools, "flags": compiler_flags(root), "output": output, **fields}
    file = output.with_name(output.name + ".request")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(request, default=str))
    command = [sys.executable, str(_LAUNCHER), "", f"tensile_{action}", str(file)]
    return subprocess.run(command, check=True, stderr=subprocess.PIPE, text=True).stderr


def capabilities(root: Path, gpu: str) -> Path:
    """The file that says what the assembler can do for `gpu`. It is kept in `root`."""
    file = root / f"capabilities/{gpu}.json"
    if not file.exists():
        _act(root, "capabilities", file, gpu=gpu)
    return file


def build(
    root: Path,
    gpus: Sequence[str],
    files: Sequence[Path],
    output: Path,
    data_types: Mapping[str, Sequence[int]] = {},
) -> str:
    """Make the library `output`, and return the notes."""
    parts = []
    for gpu in gpus:
        for number, file in enumerate(files):
            folder = Path(f"{output}.parts/{gpu}/{number}")
            _act(root, "kernels", folder, gpu=gpu, logic=file, capabilities=capabilities(root, gpu))
            is_own = not file.is_relative_to(root)
            parts.append({"logic": file, "gpu": gpu, "folder": folder, "is_own": is_own})
    return _act(root, "index", output, parts=parts, gpus=gpus, data_types=data_types, label="//lib")


if __name__ == "__main__":
    try:
        build(Path(sys.argv[1]), [sys.argv[2]], [*map(Path, sys.argv[4:])], Path(sys.argv[3]))
    except subprocess.CalledProcessError as error:
        sys.exit(error.stderr)
