"""Reads which packages a pylock.toml, a uv.lock or uv's output pins for one machine."""

import contextlib
import functools
import re
import urllib.parse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging import tags
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages import web
from gpu_sandbox.packages.toml import read_toml


class ConflictError(GpuSandboxError):
    """No set of versions satisfies the requirements."""

    @property
    def is_about_python(self) -> bool:
        """Whether another version of Python might have a solution."""
        return bool(re.search(r"\bPython\b", self.remedy))


@dataclass(frozen=True)
class Target:
    """A Linux machine with glibc 2.`glibc` and CPython `python`, such as `3.12`."""

    architecture: str
    python: str
    glibc: int = 39

    @property
    def environment(self) -> dict[str, Any]:
        """The values for environment markers that may differ from this machine's."""
        return {
            "platform_machine": self.architecture,
            "python_version": self.python,
            "python_full_version": f"{self.python}.0",
        }

    @functools.cached_property
    def _wheel_tags(self) -> list[tags.Tag]:
        """The tags of the wheels that run here, the best first."""
        names = [f"manylinux_2_{minor}" for minor in range(self.glibc, 4, -1)]
        names += ["manylinux2014", "manylinux2010", "manylinux1", "linux"]
        platforms = [f"{name}_{self.architecture}" for name in names]
        version, abi = Version(self.python).release, f"cp{self.python.replace('.', '')}"
        return [
            *tags.cpython_tags(version, [abi], platforms),
            *tags.compatible_tags(version, abi, platforms),
        ]

    def best_wheel(self, files: Iterable[str], name: str, version: str) -> str | None:
        """The file name of the wheel of that package that suits this machine best."""
        by_tag: dict[tags.Tag, str] = {}
        for file in files:
            with contextlib.suppress(InvalidWheelFilename):
                its_name, its_version, _, its_tags = parse_wheel_filename(file)
                if (its_name, its_version) == (name, Version(version)):
                    by_tag |= dict.fromkeys(its_tags, file)
        return next((by_tag[tag] for tag in self._wheel_tags if tag in by_tag), None)


@dataclass(frozen=True)
class Pinned:
    """One version of a package. `url`, where known, is its wheel's, and may end in `#sha256=`."""

    name: str
    version: str
    requirement: str  # What to give pip to install it.
    url: str = ""


def read_compiled(text: str) -> list[Pinned]:
    """The packages in the output of `uv pip compile --no-annotate`."""
    found = []
    for line in text.splitlines():
        if exact := re.fullmatch(r"([\w.-]+)==(\S+)", line):
            found.append(Pinned(exact[1], exact[2], line))
        elif (url := line.rpartition(" ")[2]).partition("#")[0].endswith(".whl"):
            name, version, _, _ = parse_wheel_filename(web.file_name(url))
            found.append(Pinned(name, str(version), line, url))
        elif line and not line.startswith("--"):  # A folder, a repository or a source archive.
            found.append(Pinned(line.partition(" @ ")[0], "", re.sub("^-e ", "--editable=", line)))
    return found


def lock_reader(path: Path) -> Callable[[Path, Target], list[Pinned]] | None:
    """The function that reads a lock file of that name. There is none for a requirements.txt."""
    name = path.name.lower()
    if name.endswith(".lock"):
        return read_uv_lock
    return read_pylock if name.endswith(".toml") and name != "pyproject.toml" else None


def read_pylock(path: Path, target: Target) -> list[Pinned]:
    """The packages that installing a pylock.toml gives, with its default groups."""
    document = read_toml(path)
    with _shape_checked(path, "pylock.toml"):
        _check_python(document, target, path)
        groups = frozenset(document.get("default-groups", ()))
        environment = {**target.environment, "dependency_groups": groups}
        return [
            _pinned(entry, target, path)
            for entry in document["packages"]
            if "marker" not in entry or Marker(entry["marker"]).evaluate(environment, "lock_file")
        ]


def read_uv_lock(path: Path, target: Target) -> list[Pinned]:
    """The packages that the projects in a uv.lock depend on, through any extra or group."""
    document = read_toml(path)
    with _shape_checked(path, "uv.lock"):
        _check_python(document, target, path)
        entries = document["package"]
        pending = [
            edge
            for entry in entries
            if entry["source"].keys() & {"editable", "virtual"}
            for edge in _edges_of_project(entry)
        ]
        found, seen = {}, set()
        while pending:
            edge = pending.pop()
            if repr(edge) in seen or not _may_hold(edge.get("marker", ""), target):
                continue
            seen.add(repr(edge))
            # An edge has a version and a source only where the name alone would be ambiguous.
            keys = edge.keys() & {"name", "version", "source"}
            entry = next(e for e in entries if all(e.get(key) == edge[key] for key in keys))
            found[entry["name"], entry.get("version")] = _pinned(entry, target, path)
            pending += entry.get("dependencies", ())
            for extra in edge.get("extra", ()):
                pending += entry.get("optional-dependencies", {}).get(extra, ())
        return list(found.values())


def _check_python(document: dict[str, Any], target: Target, path: Path) -> None:
    allowed = SpecifierSet(document.get("requires-python", ""))
    if not any(f"{target.python}.{patch}" in allowed for patch in range(50)):
        remedy = f"It needs Python {allowed}: name such a version with --python."
        raise ConflictError(path, f"is not for Python {target.python}", remedy)


def _edges_of_project(entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield from entry.get("dependencies", ())
    for table in ("optional-dependencies", "dev-dependencies"):
        for edges in entry.get(table, {}).values():
            yield from edges


def _may_hold(marker: str, target: Target) -> bool:
    """Whether a marker is true with no extra or with one of those that it names."""
    extras = [word for word in marker.split("'") if word.startswith(("extra-", "group-"))]
    return any(
        not marker or Marker(marker).evaluate({**target.environment, "extra": extra})
        for extra in ["", *extras]
    )


def _pinned(entry: dict[str, Any], target: Target, path: Path) -> Pinned:
    name = canonicalize_name(entry["name"], validate=True)
    version = str(Version(entry["version"])) if "version" in entry else ""
    folder = f"{path.absolute().parent.as_uri()}/"

    def location(source: dict[str, Any]) -> str:
        return urllib.parse.urljoin(folder, source.get("url") or urllib.parse.quote(source["path"]))

    requirement = f"{name}=={version}"
    if vcs := entry.get("vcs"):
        subfolder = f"#subdirectory={vcs['subdirectory']}" if "subdirectory" in vcs else ""
        requirement = f"{name} @ {vcs['type']}+{location(vcs)}@{vcs['commit-id']}{subfolder}"
    elif source := entry.get("directory") or entry.get("archive"):
        requirement = f"{name} @ {location(source)}"

    wheels = {web.file_name(location(wheel)): wheel for wheel in entry.get("wheels", ())}
    url = ""
    if version and (file := target.best_wheel(wheels, name, version)):
        url = f"{location(wheels[file])}#sha256={wheels[file].get('hashes', {}).get('sha256', '')}"
    if "+" in version and url:  # A local version, such as 2.11.0+cu130, is on a special index.
        requirement = f"{name} @ {url}"
    return Pinned(name, version, requirement, url)


@contextlib.contextmanager
def _shape_checked(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, StopIteration, TypeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        cause = f"is not a valid {kind} ({problem or 'it lacks a package that it names'})"
        raise GpuSandboxError(path, cause, "Write it again with the tool that made it.") from error
