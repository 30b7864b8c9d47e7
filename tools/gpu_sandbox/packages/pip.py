"""Gets locked files through the user's pip, so that its index, credentials and proxies apply."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of

# pip asks a source archive's build backend for metadata before it saves the archive. This one
# answers from the request, so nothing in the archive runs and no build tool is downloaded.
_BACKEND = """\
import os

def prepare_metadata_for_build_wheel(directory, config_settings=None):
    name, version = os.environ["GPU_SANDBOX_LOCKED"].split()
    info = "%s-%s.dist-info" % (name.replace("-", "_"), version)
    os.mkdir(os.path.join(directory, info))
    with open(os.path.join(directory, info, "METADATA"), "w") as stream:
        stream.write("Metadata-Version: 2.1\\nName: %s\\nVersion: %s\\n" % (name, version))
    return info
"""


class Locked(Protocol):
    """What identifies a file of a package index."""

    @property
    def name(self) -> str: ...
    @property
    def version(self) -> str: ...
    @property
    def file(self) -> str: ...
    @property
    def sha256(self) -> str: ...


class Pip:
    """The pip of `python`, or else the one on PATH. `cache=False` is for callers with their own."""

    def __init__(self, python: str = sys.executable, *, cache: bool = True) -> None:
        self._python = python
        self._options = ["--no-input", "--disable-pip-version-check"]
        self._options += [] if cache else ["--no-cache-dir"]

    @functools.cached_property
    def _found(self) -> tuple[list[str], str]:
        on_path = [[path] for name in ("pip3", "pip") if (path := shutil.which(name))]
        for command in [[self._python, "-m", "pip"], *on_path]:
            try:
                done = subprocess.run([*command, "config", "list"], capture_output=True, text=True)
            except OSError:
                continue
            if done.returncode == 0:
                return command, done.stdout
        raise GpuSandboxError(
            self._python,
            "has no working pip, nor is there one on PATH",
            "Install pip, or put the locked files in a folder and name it in PIP_FIND_LINKS.",
        )

    def run(
        self, arguments: Sequence[str], env: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run a pip command that asks nothing."""
        return subprocess.run(
            [*self._found[0], *arguments, *self._options],
            # Nothing is installed, so a user's guard against installing outside a venv is moot.
            env={**os.environ, "PIP_REQUIRE_VIRTUALENV": "0", **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def on_disk(self, file: str) -> Path | None:
        """`file` in one of pip's find-links folders, from which it need not be copied."""
        if found := _in_folders(file, os.environ.get("PIP_FIND_LINKS", "")):
            return found
        settings = re.findall(r"^(?:global|download)\.find-links='(.*)'$", self._found[1], re.M)
        return _in_folders(file, " ".join(settings).replace("\\n", " "))

    def download(self, packages: Sequence[Locked], into: Path) -> list[Path]:
        """The checked files of `packages`: in a find-links folder, or else saved in `into`."""
        paths = [self.on_disk(package.file) or into / package.file for package in packages]
        wanted = [each for each, path in zip(packages, paths, strict=True) if not path.exists()]
        if wheels := [package for package in wanted if package.file.endswith(".whl")]:
            self._download(wheels, into, _wheel_options(wheels))
        for package in wanted:
            if package not in wheels:
                self._download_source(package, into)
        for package, path in zip(packages, paths, strict=True):
            if package not in wanted:  # pip has checked the others.
                check_hash(path, package.sha256)
        return paths

    def _download_source(self, package: Locked, into: Path) -> None:
        with tempfile.TemporaryDirectory() as backend:
            Path(backend, "setuptools").mkdir()
            Path(backend, "setuptools/__init__.py").touch()
            Path(backend, "setuptools/build_meta.py").write_text(_BACKEND)
            env = {
                "PYTHONPATH": os.pathsep.join([backend, *filter(None, [os.getenv("PYTHONPATH")])]),
                "SETUPTOOLS_USE_DISTUTILS": "stdlib",
                "GPU_SANDBOX_LOCKED": f"{package.name} {package.version}",
            }
            self._download([package], into, ["--no-binary=:all:", "--no-build-isolation"], env)

    def _download(
        self,
        packages: Sequence[Locked],
        into: Path,
        options: list[str],
        env: dict[str, str] | None = None,
    ) -> None:
        into.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=into) as scratch:
            pins = Path(scratch, "pins.txt")
            pins.write_text(
                "".join(f"{p.name}=={p.version} --hash=sha256:{p.sha256}\n" for p in packages)
            )
            common = ["--no-deps", "--ignore-requires-python", "--require-hashes"]
            done = self.run(
                ["download", *common, *options, "--dest", str(into), "--requirement", str(pins)],
                {"TMPDIR": scratch, **(env or {})},  # /tmp may be too small.
            )
        if done.returncode or not all((into / package.file).exists() for package in packages):
            raise failure(", ".join(package.file for package in packages), done.stderr)


def check_hash(path: Path, sha256: str) -> None:
    """Refuse a file that is not the locked one."""
    if (actual := sha256_of(path)) != sha256:
        raise GpuSandboxError(
            path,
            f"has the SHA-256 {actual}, but the lock says {sha256}",
            "It is cut off, damaged or another file: delete it and download it again.",
        )


def failure(subject: str, stderr: str) -> GpuSandboxError:
    """Restate a failed pip command, with the lines of its output that say why."""
    if "No space left on device" in stderr:
        return GpuSandboxError(subject, "the disk is full", "Free some space and try again.")
    if "DO NOT MATCH THE HASHES" in stderr:
        cause = "the download does not have the SHA-256 in the lock"
        remedy = "It was cut off or changed on the way: try again, or use another index."
    elif re.search("IncompleteRead|incomplete-download|Connection broken", stderr):
        cause, remedy = "the download was cut off", "Try again."
    elif "No matching distribution" in stderr:
        cause = "pip did not find it"
        remedy = "Check pip's index and network, or name a folder that has it in PIP_FIND_LINKS."
    else:
        cause, remedy = "pip failed", "Check pip's configuration."
    lines = [
        line[:300] for line in stderr.splitlines() if line.strip() and "is ignored" not in line
    ]
    said = lines[-1:] if "Traceback" in stderr else lines[-8:]
    return GpuSandboxError(subject, cause, "\n  ".join([f"{remedy} pip said:", *said]))


def _in_folders(file: str, links: str) -> Path | None:
    for link in [links, *links.split()]:
        folder = urllib.parse.unquote(link[7:]) if link.startswith("file://") else link
        if folder and os.path.isfile(path := Path(os.path.expanduser(folder), file)):
            return path.absolute()
    return None


def _wheel_options(wheels: Sequence[Locked]) -> list[str]:
    """Make pip accept these very wheels, whatever the host. It matches tags exactly."""
    tags = [wheel.file.removesuffix(".whl").split("-")[-3:] for wheel in wheels]
    minors = [int(minor) for python, _, _ in tags for minor in re.findall(r"cp3(\d+)", python)]
    platforms = {name for _, _, platform in tags for name in platform.split(".")}
    return [
        "--only-binary=:all:",
        "--implementation=cp",
        f"--python-version=3.{max(minors, default=12)}",
        *(f"--platform={name}" for name in sorted(platforms)),
    ]
