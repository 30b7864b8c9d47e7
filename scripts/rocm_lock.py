#!/usr/bin/env python3
"""Writes a lock of Debian packages with all they depend on, but for glibc and the C++ runtime.

With no arguments it renews the shipped ROCm lock. It asks the mirror of Debian that apt is set up
with, in a state folder of its own, so the system's package lists stay as they are.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpu_sandbox.base import atomic
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages import deb_apt
from gpu_sandbox.packages.deb_lock import Lock, Package

SHIPPED = Path(__file__).resolve().parent.parent / "runtimes/rocm/debian.lock.json"
RUNTIME = ["libamdhip64-5", "librocblas0", "rocm-device-libs-17"]
# These depend on a compiler, which a sandbox has no use for.
ALONE = ["libamd-comgr-dev", "libamdhip64-dev", "libhsa-runtime-dev", "librocblas-dev"]
_HOST = ("libc6", "libgcc-s1", "libstdc++6")
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class Suite:
    """The signed package list of one suite, kept in the folder `state`."""

    def __init__(self, name: str, state: Path, architecture: str = "amd64", mirror: str = ""):
        mirror = mirror or next(iter(deb_apt.mirrors()), "")
        if not mirror:
            raise GpuSandboxError("apt", "has no mirror of Debian", "Name one with --mirror.")
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        (state / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {mirror} {name} main\n")
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Dir::Cache": state,
            "Dir::Etc::preferences": "/dev/null",
            "Dir::Etc::preferencesparts": "/dev/null",
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": "/dev/null",
            "Dir::State": state,
            "Dir::State::status": state / "status",
        }
        self._options = [f"-o{key}={value}" for key, value in settings.items()]
        self._apt("apt-get", "update", "--error-on=any")

    def _apt(self, program: str, *arguments: str) -> str:
        done = subprocess.run([program, *self._options, *arguments], capture_output=True, text=True)
        if done.returncode:
            said = done.stderr.strip()
            raise GpuSandboxError(program, said, "Check the suite and the packages' names.")
        return done.stdout

    def closure(self, names: Sequence[str]) -> list[str]:
        """`names` and all they depend on, less what a sandbox takes from the host."""
        plan = self._apt("apt-get", "install", "--simulate", "--no-install-recommends", *names)
        found = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]
        return [name for name in found if name not in _HOST and not name.startswith("gcc-")]

    def packages(self, names: Sequence[str]) -> tuple[Package, ...]:
        """The suite's version of each of `names`."""
        shown = deb_apt.paragraphs(self._apt("apt-cache", "show", "--no-all-versions", *names))
        found = {
            each["Package"]: Package(
                each["Package"], each["Version"], each["Filename"], each["SHA256"]
            )
            for each in shown
        }
        if unknown := sorted(set(names) - found.keys()):
            raise GpuSandboxError(", ".join(unknown), "is not in the suite", "Check the name.")
        return tuple(found[name] for name in sorted(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help="to lock with their dependencies")
    parser.add_argument("--alone", nargs="+", default=[], help="to lock without their dependencies")
    parser.add_argument("--suite", default="trixie")
    parser.add_argument("--architecture", default="amd64")
    parser.add_argument("--mirror", default="", help="instead of apt's")
    parser.add_argument("--out", type=Path, help="needed where packages are named")
    options = parser.parse_args()
    if (options.packages or options.alone) and not options.out:
        parser.error("name the lock to write with --out")
    alone = options.alone if options.packages else [*ALONE, *options.alone]
    with tempfile.TemporaryDirectory() as state:
        suite = Suite(options.suite, Path(state), options.architecture, options.mirror)
        packages = suite.packages([*suite.closure(options.packages or RUNTIME), *alone])
    with atomic.new_file(options.out or SHIPPED) as stream:
        stream.write(Lock(options.suite, options.architecture, packages).to_bytes())


if __name__ == "__main__":
    try:
        main()
    except GpuSandboxError as error:
        sys.exit(f"rocm_lock.py: {error}")
