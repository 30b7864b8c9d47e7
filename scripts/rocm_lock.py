#!/usr/bin/env python3
"""Writes a lock of Debian packages with all they depend on, but for glibc and the C++ runtime.

With no arguments it renews the shipped ROCm lock, with --compiler that of the HIP compiler, and
with --tensile that of rocBLAS's source. It asks the mirror of Debian that apt is set up with, in a
state folder of its own, so the system's package lists stay as they are.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from gpu_sandbox.base import atomic
from gpu_sandbox.base.claim import scratch_directory
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages import deb_apt, deb_lock
from gpu_sandbox.packages.deb_lock import Lock, Package

SHIPPED = Path(__file__).resolve().parent.parent / "runtimes/rocm/debian.lock.json"
RUNTIME = ["libamdhip64-5", "librocblas0", "rocm-device-libs-17"]
# These depend on a compiler, which a sandbox has no use for.
ALONE = ["libamd-comgr-dev", "libamdhip64-dev", "libhsa-runtime-dev", "librocblas-dev"]
HOST_PACKAGES = ("libc6", "libgcc-s1", "libstdc++6")
# The compiler is Debian 12's, so that host code needs no newer C++ runtime than GCC 12's.
COMPILER_SUITE = "bookworm"
COMPILER = ["clang-19", "libclang-common-19-dev", "lld-19", *HOST_PACKAGES]
COMPILER_HEADERS = ["libc6-dev", "libstdc++-12-dev", "linux-libc-dev"]
COMPILER_FROM_ROCM = ["libamdhip64-dev", "rocm-device-libs-17"]
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class Suite:
    """The signed package list of one suite, kept in the folder `state`."""

    def __init__(
        self,
        name: str,
        state: Path,
        architecture: str = "amd64",
        mirror: str = "",
        kinds: Sequence[str] = ("deb",),
    ):
        mirror = mirror or next(iter(deb_apt.mirrors()), "")
        if not mirror:
            raise GpuSandboxError("apt", "has no mirror of Debian", "Name one with --mirror.")
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        lines = (f"{kind} [signed-by={_KEYRING}] {mirror} {name} main\n" for kind in kinds)
        (state / "sources.list").write_text("".join(lines))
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
        return [name for name in found if name not in HOST_PACKAGES and not name.startswith("gcc-")]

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

    def source(self, name: str, version: str) -> tuple[Package, ...]:
        """The tar files of one version of a source package."""
        shown = self._apt("apt-cache", "showsrc", "--only-source", name)
        for text in shown.strip().split("\n\n"):
            fields = next(iter(deb_apt.paragraphs(text)), {})
            if fields.get("Version") == version:
                files = re.findall(r"^ ([0-9a-f]{64}) \d+ (\S+\.tar\.xz)$", text, re.MULTILINE)
                folder = fields["Directory"]
                return tuple(Package(name, version, f"{folder}/{f}", sha) for sha, f in files)
        raise GpuSandboxError(f"{name} {version}", "is not in the suite", "Renew the ROCm lock.")


def _tensile_lock(state: Path, mirror: str) -> Lock:
    """The source of the very rocBLAS that the ROCm lock has."""
    rocm = deb_lock.read(SHIPPED)
    version = next(each.version for each in rocm.packages if each.name == "librocblas0")
    suite = Suite(rocm.suite, state, mirror=mirror, kinds=("deb", "deb-src"))
    source = suite.source("rocblas", version.partition("+b")[0])  # Less a rebuild's number.
    return Lock(rocm.suite, "amd64", (*source, *suite.packages(["python3-yaml"])))


def _compiler_lock(state: Path, mirror: str) -> Lock:
    suite = Suite(COMPILER_SUITE, state, mirror=mirror)
    packages = suite.packages([*suite.closure(["libclang-cpp19"]), *COMPILER, *COMPILER_HEADERS])
    hip = [each for each in deb_lock.read(SHIPPED).packages if each.name in COMPILER_FROM_ROCM]
    return Lock(COMPILER_SUITE, "amd64", (*packages, *hip))


def _runtime_lock(state: Path, options: argparse.Namespace) -> Lock:
    alone = options.alone if options.packages else [*ALONE, *options.alone]
    suite = Suite(options.suite, state, options.architecture, options.mirror)
    packages = suite.packages([*suite.closure(options.packages or RUNTIME), *alone])
    return Lock(options.suite, options.architecture, packages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help="to lock with their dependencies")
    parser.add_argument("--alone", nargs="+", default=[], help="to lock without their dependencies")
    tools = parser.add_mutually_exclusive_group()
    tools.add_argument("--compiler", action="store_true", help="lock the HIP compiler instead")
    tools.add_argument("--tensile", action="store_true", help="lock Tensile's source instead")
    parser.add_argument("--suite", default="trixie")
    parser.add_argument("--architecture", default="amd64")
    parser.add_argument("--mirror", default="", help="instead of apt's")
    parser.add_argument("--out", type=Path, help="needed where packages are named")
    options = parser.parse_args()
    if (options.packages or options.alone) and not options.out:
        parser.error("name the lock to write with --out")
    name = "compiler" if options.compiler else "tensile" if options.tensile else "debian"
    shipped = SHIPPED.with_name(f"{name}.lock.json")
    with atomic.new_file(options.out or shipped) as stream, scratch_directory() as state:
        if options.compiler:
            lock = _compiler_lock(state, options.mirror)
        elif options.tensile:
            lock = _tensile_lock(state, options.mirror)
        else:
            lock = _runtime_lock(state, options)
        stream.write(lock.to_bytes())


if __name__ == "__main__":
    try:
        main()
    except GpuSandboxError as error:
        sys.exit(f"rocm_lock.py: {error}")
