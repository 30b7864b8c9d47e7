"""Reads a virtual environment, a runfiles tree, a folder or one ELF file."""

import base64
import contextlib
import csv
import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError, warn
from gpu_sandbox.elf.constant_strings import library_names_in
from gpu_sandbox.program import pins
from gpu_sandbox.program.pins import Metadata, Pin
from gpu_sandbox.spec.names import is_library
from gpu_sandbox.spec.policy import POLICY_PATH

MAX_FILES = 5_000_000


@dataclass(frozen=True)
class Binary:
    """A library or executable. `package` is the name of the Python package that has it, if any."""

    file: Path
    facts: elf.Facts
    package: str = ""
    is_started: bool = False  # It is the program itself, so all that it links to must be there.

    @functools.cached_property
    def symbols(self) -> Sequence[elf.Symbol]:
        """Its dynamic symbols."""
        return elf.symbols(self.file)

    @functools.cached_property
    def named(self) -> list[str]:
        """The libraries that its strings name with a version, and that it may open."""
        found = library_names_in(self.file).items()
        return [f"{stem}.so.{major}" for stem, majors in found for major in majors if major]


@dataclass(frozen=True)
class RecordedFile:
    """A line of a package's RECORD. `name` is from site-packages, and `sha256` may be empty."""

    name: str
    sha256: str
    size: str


@dataclass(frozen=True)
class Program:
    """`paths` are as the user named them. Sandboxes inside them are not part of the program."""

    paths: Sequence[Path]
    packages: dict[str, Metadata]
    binaries: list[Binary]

    @property
    def roots(self) -> list[Path]:
        """`paths`, absolute and each once."""
        return [*dict.fromkeys(Path(os.path.abspath(path)) for path in self.paths)]

    @property
    def python(self) -> str:
        """The version that its packages are installed for, such as `3.12`, or nothing."""
        folders = "\n".join(each.folder for each in self.packages.values())
        found = re.search(r"/python(3\.\d+)t?/", folders)
        return found[1] if found else ""

    def pins(self, name: str, extra: str = "") -> list[Pin]:
        """What the package `name` requires."""
        return [*pins.pins_of(self.packages[name], self.packages.get, extra)]

    def owner(self, binary: Binary) -> str:
        """What a message calls the owner of `binary`."""
        package = self.packages.get(binary.package)
        return f"{package.name} {package.version}" if package else str(binary.file)


def read(paths: Sequence[Path], files: Sequence[Path] = ()) -> Program:
    """`files` has more files and folders that may or may not be used, as a target's runfiles."""
    for root in paths:
        if not root.exists():
            raise GpuSandboxError(root, "does not exist", "Check the path.")
        if not root.is_dir() and not elf.is_elf(root):
            cause = "is neither a folder nor an ELF file, so its libraries cannot be known"
            raise GpuSandboxError(root, cause, "Name the virtual environment that runs it.")
    found = [*_walk([*paths, *(site for path in paths for site in _shared_sites(path)), *files])]
    packages: dict[str, Metadata] = {}
    for path in found:
        if path.endswith(".dist-info/METADATA"):
            package = pins.read_metadata(os.path.dirname(path))
            packages.setdefault(package.name, package)
    owners = _Owners(packages.values())
    given = {os.path.abspath(path) for path in paths}
    binaries = []
    for path in (path for path in found if not path.endswith("/METADATA")):
        if facts := _facts_of(Path(path), is_given=path in given):
            owner = owners.find(path)
            # Of a folder's executables, only those of Python packages may well go unused.
            is_executable = bool(facts.interpreter) and not (owner or facts.soname or files)
            binaries.append(Binary(Path(path), facts, owner, path in given or is_executable))
    return Program(paths, packages, binaries)


def is_sandbox(folder: Path) -> bool:
    """Whether `folder` is one, and so no part of a program that holds it."""
    return (folder / "manifest.json").exists() and (folder / POLICY_PATH).exists()


def recorded_files(package: Metadata) -> list[RecordedFile]:
    """The files that a package installed. Some installers keep no list."""
    with contextlib.suppress(FileNotFoundError, ValueError, csv.Error):
        text = Path(package.folder, "RECORD").read_text("utf-8", "surrogateescape")
        rows = (row for row in csv.reader(text.splitlines()) if len(row) == 3)
        return [RecordedFile(name, _in_hex(digest), size) for name, digest, size in rows]
    return []


def _in_hex(digest: str) -> str:
    kind, _, text = digest.partition("=")
    return (
        base64.urlsafe_b64decode(text + "==").hex() if (kind, len(text)) == ("sha256", 43) else ""
    )


def _facts_of(file: Path, *, is_given: bool) -> elf.Facts | None:
    try:
        facts = elf.read(file) if elf.is_elf(file) else None
    except (GpuSandboxError, OSError) as error:
        if is_given:
            raise
        warn(f"{file}: cannot be read, so what it needs is not known ({error})")
        return None
    return facts if facts and facts.kind in ("shared", "pie", "executable") else None


def _shared_sites(environment: Path) -> list[Path]:
    """The packages that a virtual environment takes from the Python that it was made with."""
    config = environment / "pyvenv.cfg"
    text = config.read_text(errors="replace") if config.is_file() else ""
    home = re.search(r"^home\s*=\s*(.*)", text, re.M)
    if not (home and re.search(r"^include-system-site-packages\s*=\s*true", text, re.M | re.I)):
        return []
    prefix, names = Path(home[1]).parent, [each.name for each in environment.glob("lib/python3*")]
    patterns = [f"{lib}/{name}/*-packages" for name in names for lib in ("lib", "local/lib")]
    return [site for pattern in patterns for site in prefix.glob(pattern)]


def _walk(roots: Sequence[Path]) -> Iterator[str]:
    """The files that may be binaries or metadata. Links are followed, to each folder once."""
    yield from dict.fromkeys(os.path.abspath(root) for root in roots if root.is_file())
    pending = [os.path.abspath(root) for root in reversed(roots) if root.is_dir()]
    seen, linked, count = set(), list[str](), 0
    while pending or linked:  # Links last, so that lib/ is not read as lib64/.
        folder = (pending or linked).pop()
        status = os.stat(folder)
        if (key := (status.st_dev, status.st_ino)) in seen or not os.access(folder, os.R_OK):
            continue
        seen.add(key)
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        if (count := count + len(entries)) > MAX_FILES:
            cause = f"holds more than the limit of {MAX_FILES:,} files"
            raise GpuSandboxError(roots[0], cause, "Name the program's own folder.")
        if any(entry.name == "manifest.json" for entry in entries) and is_sandbox(Path(folder)):
            continue
        for entry in entries:
            with contextlib.suppress(OSError):  # A loop of links.
                if entry.is_dir():
                    if entry.name != "__pycache__":
                        (linked if entry.is_symlink() else pending).append(entry.path)
                elif _may_matter(entry):
                    yield entry.path


def _may_matter(entry: os.DirEntry[str]) -> bool:
    if entry.name == "METADATA" or is_library(entry.name):
        return entry.is_file()
    is_source = entry.name.endswith((".py", ".pyi", ".h", ".hpp", ".cuh", ".json"))
    return not is_source and entry.is_file() and bool(entry.stat().st_mode & 0o111)


class _Owners:
    """Which package has a file: by its RECORD, or as the only one in its folder, as under Bazel."""

    def __init__(self, packages: Iterable[Metadata]) -> None:
        self._files: dict[str, str] = {}
        self._sites: dict[str, str] = {}
        for package in packages:
            site = os.path.dirname(package.folder)
            self._sites[site] = "" if site in self._sites else package.name
            with contextlib.suppress(FileNotFoundError):
                text = Path(package.folder, "RECORD").read_text("utf-8", "surrogateescape")
                names = (line.partition(",")[0] for line in text.splitlines())
                names = (name for name in names if not name.endswith((".py", ".pyc", ".h")))
                self._files |= {os.path.normpath(f"{site}/{name}"): package.name for name in names}

    def find(self, path: str) -> str:
        sites = (self._sites.get(str(folder)) for folder in Path(path).parents)
        return self._files.get(path) or next(filter(None, sites), "")
