"""Real ROCm files, fetched once into the user's cache."""

import functools
import sys
import tempfile
from pathlib import Path

from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.packages import deb_apt, deb_lock
from scripts.rocm_lock import SHIPPED, Suite
from tests.support import CACHE, run

DOWNLOADS = CACHE / "test-rocm"


def wheel(name, version):
    pattern = f"{name.replace('-', '_')}-{version}-*.whl"
    if not any(DOWNLOADS.glob(pattern)):
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch:
            options = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python"]
            run(
                sys.executable,
                "-m",
                "pip",
                "download",
                *options,
                "-d",
                scratch,
                f"{name}=={version}",
            )
            for file in Path(scratch).iterdir():
                file.rename(DOWNLOADS / file.name)
    return next(DOWNLOADS.glob(pattern))


def _unpack(packages, folder):
    for package in packages:
        file = DOWNLOADS / package.file
        if not file.exists() or sha256_of(file) != package.sha256:
            deb_apt.download(package, DOWNLOADS, deb_apt.mirrors())
        run("dpkg-deb", "--extract", file, folder)
    return folder


def locked(folder, *names):
    """Unpack packages of the shipped lock."""
    return _unpack([p for p in deb_lock.read(SHIPPED).packages if p.name in names], folder)


@functools.cache
def suite(name):
    return Suite(name, DOWNLOADS / f"apt-{name}")


def current(folder, suite_name, *names):
    """Unpack whatever version a suite has today."""
    return _unpack(suite(suite_name).packages(names), folder)
