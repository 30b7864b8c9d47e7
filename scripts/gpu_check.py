"""Proves a sandbox on an NVIDIA GPU, beside JAX as pip installs it.

    python scripts/gpu_check.py SANDBOX

Run it with a Python that has `jax[cuda13]` and absl-py. It needs a C compiler, `unshare`, and
room for two copies of the sandbox. It exits with 1 unless every claim holds.
"""

import argparse
import importlib.util
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tools"))

from gpu_sandbox.spec.components import LOADER, load_runtime  # noqa: E402

WORKLOAD = [sys.executable, str(HERE / "gpu_workload.py")]
ENVIRON = {**os.environ, "PYTHONPATH": sys.path[0], "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
SLOWEST_RATIO = 1.05


def output_of(command: Sequence[str | Path], env: Mapping[str, str] = ENVIRON) -> str:
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr[-4000:]}")
    return done.stdout


def through(sandbox: Path) -> list[str]:
    return [sys.executable, "-m", "gpu_sandbox", "run", str(sandbox), "--"]


def pip_folders() -> list[Path]:
    """Where pip put NVIDIA's libraries and the plugin."""
    specs = filter(None, map(importlib.util.find_spec, ("nvidia", "jax_plugins")))
    return [
        Path(path).resolve() for spec in specs for path in spec.submodule_search_locations or ()
    ]


def hiding_other_cuda() -> list[str]:
    """A command prefix: a mount namespace with empty folders over pip's CUDA and any toolkit."""
    toolkits = [*Path("/usr/local").glob("cuda*"), *Path("/opt").glob("cuda*")]
    folders = sorted({str(path.resolve()) for path in (*pip_folders(), *toolkits) if path.is_dir()})
    script = "".join(f"mount -t tmpfs none {shlex.quote(folder)} && " for folder in folders)
    user = ["--map-root-user"] if os.getuid() else []
    return ["unshare", *user, "--mount", "sh", "-c", script + 'exec "$@"', "sh"]


def make_decoy(sandbox: Path, decoy: Path) -> dict[str, str]:
    """A second, working CUDA first on every search path. Its tools leave a note when run."""
    shutil.copytree(sandbox / "lib", decoy / "lib", ignore=shutil.ignore_patterns("libzmlx*"))
    (decoy / "bin").mkdir()
    for tool in (sandbox / "bin").iterdir():
        note, real = shlex.quote(str(decoy / "ran")), shlex.quote(str(tool))
        (decoy / "bin" / tool.name).write_text(f'#!/bin/sh\necho >> {note}\nexec {real} "$@"\n')
        (decoy / "bin" / tool.name).chmod(0o755)
    first = {"PATH": decoy / "bin", "LD_LIBRARY_PATH": decoy / "lib"}
    paths = {name: f"{path}:{os.environ.get(name, '')}".rstrip(":") for name, path in first.items()}
    return {**ENVIRON, **paths, "CUDA_HOME": str(decoy)}


def run_workload(
    title: str, prefix: Sequence[str], env: Mapping[str, str], own: Sequence[Path], decoy: Path
) -> bool:
    """Print one row. A foreign library is one of CUDA's from outside the folders `own`."""
    report = json.loads(output_of([*prefix, *WORKLOAD], env).splitlines()[-1])
    owners = {path: load_runtime("cuda").owner(path) for path in report["mapped"]}
    cuda = [Path(path) for path, owner in owners.items() if owner and not owner.shared_with_process]
    foreign = [path.name for path in cuda if not any(map(path.is_relative_to, own))]
    tool_runs = len((decoy / "ran").read_text()) if (decoy / "ran").exists() else 0
    (decoy / "ran").unlink(missing_ok=True)
    right = f"{len(report['errors']) - len(report['wrong'])} of {len(report['errors'])}"
    print(f"| {title} | {right} | {len(cuda)} | {len(foreign)} | {tool_runs} |", flush=True)
    print(title, report["errors"], "foreign:", foreign, file=sys.stderr)
    return bool(cuda) and not (report["wrong"] or foreign or tool_runs)


def first_result_ratio(sandbox: Path, rounds: int) -> float:
    """The median time of a whole process that does one matrix product, as a ratio of pip's."""

    def seconds(prefix: Sequence[str]) -> float:
        start = time.perf_counter()
        output_of([*prefix, *WORKLOAD, "--first"])
        return time.perf_counter() - start

    laps = [(seconds([]), seconds(through(sandbox))) for _ in range(rounds)]
    pip, ours = map(statistics.median, zip(*laps, strict=True))
    print(f"\nFirst result: pip {pip:.2f} s, sandbox {ours:.2f} s, ratio {ours / pip:.2f}")
    return float(ours / pip)


def run_c_program(sandbox: Path, program: Path) -> None:
    include, lib = HERE.parent / "runtimes/common/include", sandbox / "lib"
    linking = [str(lib / LOADER), f"-Wl,-z,lazy,-rpath,{lib}"]
    output_of(["cc", "-o", program, HERE / "gpu_weak_symbols.c", f"-I{include}", *linking])
    print("From C, with an empty environment:", output_of([program], {}), end="")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sandbox", type=Path)
    parser.add_argument("--rounds", type=int, default=7, help="for the time to the first result")
    arguments = parser.parse_args()
    print(output_of(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]))
    with tempfile.TemporaryDirectory() as scratch:
        sandbox, decoy = Path(scratch).resolve() / "moved sandbox", Path(scratch) / "decoy"
        shutil.copytree(arguments.sandbox, sandbox)
        decoys, sealed = make_decoy(sandbox, decoy), through(sandbox)
        print("| set-up | results right | CUDA libraries | foreign | runs of foreign tools |")
        print("|---|---|---|---|---|")
        hidden = [*hiding_other_cuda(), *sealed]
        held = [
            run_workload("sandbox, other CUDA hidden", hidden, ENVIRON, [sandbox], decoy),
            run_workload("sandbox, with decoys", sealed, decoys, [sandbox], decoy),
        ]
        run_workload("pip's JAX, with decoys", [], decoys, pip_folders(), decoy)
        held.append(first_result_ratio(sandbox, arguments.rounds) <= SLOWEST_RATIO)
        run_c_program(sandbox, Path(scratch, "weak_symbols"))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
