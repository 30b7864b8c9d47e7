"""Starts a job among decoys or with every other CUDA hidden, and finds what it has loaded."""

import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_sandbox.spec.components import load_runtime

ROOT = Path(__file__).resolve().parents[2]
JOBS_FOLDER = ROOT / "scripts/gpu_jobs"
GPU_SANDBOX = sys.executable, "-m", "gpu_sandbox"
CACHES = "CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
TIME_LIMIT = "timeout", "600"  # For one job, among many that run at once.


@dataclass(frozen=True)
class Setup:
    """A way to start a job. A foreign library is one of CUDA's from outside the folders `own`."""

    title: str
    own: Sequence[Path]
    prefix: Sequence[str | Path] = ()
    arguments: Sequence[Path] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    python: str | Path = sys.executable


@dataclass(frozen=True)
class Outcome:
    """`report` is what the job printed at its end, and empty if it failed."""

    report: dict[str, Any]
    output: str
    libraries: list[Path]
    foreign: list[Path]
    decoy_tool_runs: int
    private_copies: list[str]  # Renamed by a wheel's maker. The seal lets them pass.

    def is_sealed(self) -> bool:
        is_quiet = "gpu-sandbox:" not in self.output
        return bool(self.libraries) and is_quiet and not (self.foreign or self.decoy_tool_runs)

    def __str__(self) -> str:
        counts = {"tool runs": self.decoy_tool_runs, "private": len(self.private_copies)}
        more = "".join(f", {count} {what}" for what, count in counts.items() if count)
        return f"{len(self.foreign)} of {len(self.libraries)}{more}" if self.report else "fails"


def run_job(setup: Setup, job: str) -> Outcome:
    """Run a job with empty caches. Its output goes to standard error."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        note, log = Path(scratch, "decoy_tool_runs"), Path(scratch, "log")
        note.touch()
        env = {**os.environ, **dict.fromkeys(CACHES, scratch), "DECOY_NOTE": str(note)}
        env |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TORCHINDUCTOR_COMPILE_THREADS": "2"}
        command = [*setup.prefix, setup.python, "-m", "scripts.gpu_jobs", job, *setup.arguments]
        with log.open("w") as stream:
            status = subprocess.call(
                [*TIME_LIMIT, *command],
                cwd=ROOT,
                env={**env, "OMP_NUM_THREADS": "2", **setup.variables},
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )
        before, _, rest = log.read_text(errors="replace").partition("\nREPORT ")
        tool_runs = len(note.read_text())
    line, _, after = rest.partition("\n")
    report = json.loads(line) if line and not status else {}
    mapped, is_cuda = report.get("mapped", ()), load_runtime("cuda").is_sealed
    cuda = [*map(Path, filter(is_cuda, mapped))]
    renamed = (re.fullmatch(r"(.*)[-.][0-9a-f]{6,}\.so[.0-9]*", path) for path in mapped)
    private = [match[0] for match in renamed if match and is_cuda(f"{match[1]}.so")]
    foreign = [path for path in cuda if not any(map(path.is_relative_to, setup.own))]
    outcome = Outcome(report, before + after, cuda, foreign, tool_runs, private)
    heading = f"== {job}, {setup.title}: {outcome} {' '.join(map(str, foreign))}"
    print(f"{heading}\n{outcome.output[-3000:]}", file=sys.stderr, flush=True)
    return outcome


def package_folders(*names: str) -> list[Path]:
    specs = filter(None, map(importlib.util.find_spec, names))
    return [Path(at).resolve() for spec in specs for at in spec.submodule_search_locations or ()]


def hiding(wheels: Sequence[Path]) -> list[str]:
    """A command prefix: a mount namespace with empty folders over the wheels and any toolkit."""
    toolkits = [*Path("/usr/local").glob("cuda*"), *Path("/opt").glob("cuda*")]
    folders = sorted({str(path.resolve()) for path in (*wheels, *toolkits) if path.is_dir()})
    script = "".join(f"mount -t tmpfs none {shlex.quote(folder)} && " for folder in folders)
    user = ["--map-root-user"] if os.getuid() else []
    return ["unshare", *user, "--mount", "sh", "-c", script + 'exec "$@"', "sh"]


def make_decoy(sandbox: Path, decoy: Path) -> dict[str, str]:
    """A second, working CUDA first on every search path. Its tools leave a note when run."""
    shutil.copytree(sandbox, decoy, ignore=shutil.ignore_patterns("libzmlx*", "libpjrt*", "bin"))
    for library in (decoy / "lib").glob("*.so*"):
        library.chmod(0o644)
        os.truncate(library, library.stat().st_size + 1)  # An exact copy would count as the same.
    (decoy / "bin").mkdir()
    for tool in (sandbox / "bin").iterdir():
        # The host's tool is the right one where the job's sandbox has none of that name.
        lacks = f'[ -n "$GPU_SANDBOX_DIR" ] && [ ! -e "$GPU_SANDBOX_DIR/bin/{tool.name}" ]'
        script = (
            f'#!/bin/sh\n{lacks} || echo >> "$DECOY_NOTE"\nexec {shlex.quote(str(tool))} "$@"\n'
        )
        (decoy / "bin" / tool.name).write_text(script)
        (decoy / "bin" / tool.name).chmod(0o755)
    first = {"PATH": decoy / "bin", "LD_LIBRARY_PATH": decoy / "lib"}
    paths = {name: f"{path}:{os.environ.get(name, '')}".rstrip(":") for name, path in first.items()}
    return {**paths, "CUDA_HOME": str(decoy), "CUDA_PATH": str(decoy)}
