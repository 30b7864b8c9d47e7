"""Has pip choose and download the wheels that satisfy some requirements on a given Linux."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import parse_wheel_filename

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.packages.lock import Package
from gpu_sandbox.packages.pip import Pip, failure

_ANY_PYTHON = "3.13"


def resolve(
    pip: Pip,
    requirements: Sequence[str],
    architecture: str,
    into: Path,
    *,
    python: str | None = None,
    glibc: int = 39,
) -> dict[str, Package]:
    """The newest wheels, by name, that satisfy `requirements` and run on glibc 2.`glibc`.

    They are saved in `into`. Leave `python` out where only their libraries are wanted.
    """
    tags = ["manylinux1", "manylinux2010", "manylinux2014"]
    tags += [f"manylinux_2_{minor}" for minor in range(5, glibc + 1)]
    packages = {}
    with tempfile.TemporaryDirectory(dir=into) as saved:
        done = pip.run(
            [
                *("download", "--only-binary=:all:", "--dest", saved),
                f"--python-version={python or _ANY_PYTHON}",
                *(f"--platform={tag}_{architecture}" for tag in reversed(tags)),
                *([] if python else ["--ignore-requires-python"]),
                *requirements,
            ]
        )
        if done.returncode:
            raise _unresolved(
                f"{' '.join(requirements)} ({architecture})", done.stdout, done.stderr
            )
        for path in Path(saved).glob("*.whl"):
            name, version, _, _ = parse_wheel_filename(path.name)
            packages[str(name)] = Package(name, str(version), path.name, sha256_of(path))
            path.replace(into / path.name)
    return packages


def _unresolved(subject: str, stdout: str, stderr: str) -> GpuSandboxError:
    if "ResolutionImpossible" not in stderr:
        return failure(subject, stderr)
    conflict = stdout.partition("The conflict is caused by:")[2].partition("To fix this")[0]
    return GpuSandboxError(
        subject,
        "these versions contradict what the wheels declare",
        f"Drop or change a pin. pip found:{conflict.rstrip()}",
    )
