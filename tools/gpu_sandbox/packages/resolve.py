"""Asks pip which wheels satisfy some requirements on a given Linux."""

import json
import tempfile
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages.lock import Package
from gpu_sandbox.packages.pip import Pip, failure


def resolve(
    pip: Pip,
    requirements: Sequence[str],
    architecture: str,
    *,
    python: str = "3.12",
    glibc: int = 39,
    dependencies: bool = True,
) -> dict[str, Package]:
    """The newest wheels, by name, that satisfy `requirements` and run on glibc 2.`glibc`."""
    tags = ["manylinux1", "manylinux2010", "manylinux2014"]
    tags += [f"manylinux_2_{minor}" for minor in range(5, glibc + 1)]
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        done = pip.run(
            [
                *("install", "--dry-run", "--ignore-installed", "--only-binary=:all:", "--quiet"),
                *("--target", scratch, "--report", str(report), f"--python-version={python}"),
                *(f"--platform={tag}_{architecture}" for tag in reversed(tags)),
                *([] if dependencies else ["--no-deps"]),
                *requirements,
            ]
        )
        if done.returncode:
            raise _unresolved(requirements, architecture, done.stderr)
        found = json.loads(report.read_text(encoding="utf-8"))["install"]
    packages = [
        Package(
            name=canonicalize_name(entry["metadata"]["name"]),
            version=entry["metadata"]["version"],
            file=urllib.parse.unquote(
                urllib.parse.urlsplit(entry["download_info"]["url"]).path.rpartition("/")[2]
            ),
            sha256=entry["download_info"]["archive_info"]["hashes"]["sha256"],
        )
        for entry in found
    ]
    return {package.name: package for package in packages}


def _unresolved(requirements: Sequence[str], architecture: str, stderr: str) -> GpuSandboxError:
    subject = f"{' '.join(requirements)} ({architecture})"
    if "ResolutionImpossible" not in stderr:
        return failure(subject, stderr)
    said = [line for line in stderr.splitlines() if "Cannot install" in line]
    return GpuSandboxError(
        subject,
        "these versions contradict what the wheels declare",
        "\n  ".join(["Drop or change a pin. pip said:", *said]),
    )
