"""A program's files as a layer. They keep their paths, which a virtual environment has built in."""

import json
import os
import re
import stat
import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.program.pins import SYNCED_FOLDER
from gpu_sandbox.program.reader import MAX_FILES, Program, is_sandbox
from gpu_sandbox.ship.replaced import Replaced
from gpu_sandbox.ship.tar import FOLDER, MTIME, Member

_CACHED = re.compile(r"(.+?)\.[^.]+(?:\.opt-\d)?\.pyc")
_DATED_HEADER = struct.Struct("<4sIII")  # The version, flags, and the source's time and size.


@dataclass(frozen=True)
class Packer:
    """`roots` has every program of the image, and `place` is the sandbox's folder there."""

    roots: Sequence[Path]
    sandbox: Path
    place: Path
    replaced: Replaced
    skipped: Collection[Path]

    def members(self, root: Path) -> dict[str, Member]:
        """The files of one of `roots`, by their names in a tar."""
        if self.place.is_relative_to(root) or root.is_relative_to(self.place):
            cause = f"would overlap the sandbox's folder {self.place} in the image"
            raise GpuSandboxError(root, cause, "Move the program, or pass another --prefix.")
        found = {}
        for path, member in self._follow(root, ()):
            found[str(path).lstrip("/")] = member
            if len(found) > MAX_FILES:
                cause = f"holds more than the limit of {MAX_FILES:,} files"
                raise GpuSandboxError(root, cause, "Name the program's own folder.")
        return found

    def _visit(self, path: Path, above: tuple[str, ...]) -> Iterator[tuple[Path, Member]]:
        if path in self.roots or path in self.skipped or self.replaced.is_unused(path):
            return
        if path.is_symlink() and self._stays_a_link(path):
            yield path, Member(link=os.readlink(path))
        else:
            yield from self._follow(path, above)

    def _follow(self, path: Path, above: tuple[str, ...]) -> Iterator[tuple[Path, Member]]:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            yield from self._folder(path, above)
        elif not stat.S_ISREG(status.st_mode):
            raise GpuSandboxError(path, "is not a regular file", "Remove it from the program.")
        elif twin := self.replaced.twin(path, status):
            yield path, Member(link=str(self.place / twin))
        elif (head := _dated_header(path)) is not None:
            yield path, Member(path, 0o755 if status.st_mode & 0o111 else 0o644, head=head)

    def _folder(self, path: Path, above: tuple[str, ...]) -> Iterator[tuple[Path, Member]]:
        if is_sandbox(path):  # The image has one. Through the link, `sync`'s hook finds it.
            if path.name == SYNCED_FOLDER or path.samefile(self.sandbox):
                yield path, Member(link=str(self.place))
            return
        if (real := os.path.realpath(path)) in above:
            raise GpuSandboxError(path, "is a link to a folder that holds it", "Remove the link.")
        yield path, FOLDER
        for name in os.listdir(path):
            yield from self._visit(path / name, (*above, real))

    def _stays_a_link(self, path: Path) -> bool:
        """One that leads out of the image, as into uv's cache, gives way to what it leads to."""
        target = Path(os.path.normpath(path.parent / os.readlink(path)))
        if not path.exists() or _is_base_python(path):
            return True
        is_packed = any(map(target.is_relative_to, self.roots))
        return is_packed and target.exists() and target.samefile(path)


def _is_base_python(path: Path) -> bool:
    is_named_so = path.parent.name == "bin" and path.name.startswith(("python", "pypy"))
    return is_named_so and (path.parents[1] / "pyvenv.cfg").exists()


def _dated_header(path: Path) -> bytes | None:
    """Python's compiled files hold their source's time, which a layer changes. None if stale."""
    cached = _CACHED.fullmatch(path.name) if path.parent.name == "__pycache__" else None
    if not cached:
        return b""
    source = path.parents[1] / f"{cached[1]}.py"
    with open(path, "rb") as stream:
        head = stream.read(_DATED_HEADER.size)
    if len(head) < _DATED_HEADER.size or not source.is_file():
        return None
    version, flags, time, size = _DATED_HEADER.unpack(head)
    if flags:  # It holds a hash instead.
        return b""
    status = source.stat()
    is_fresh = (time, size) == (int(status.st_mtime) % 2**32, status.st_size % 2**32)
    return _DATED_HEADER.pack(version, flags, MTIME, size) if is_fresh else None


def outside_needs(program: Program) -> list[str]:
    """What the program uses where it is, and no layer has."""
    needs, roots = {}, program.roots
    for config in (at / "pyvenv.cfg" for root in roots for at in (root, *root.glob("*"))):
        text = config.read_text(errors="replace") if config.is_file() else ""
        if home := re.search(r"^home\s*=\s*(.*)", text, re.M):
            needs[Path(home[1].strip())] = f"Python {program.python}".strip()
    for package in program.packages.values():
        if folder := _editable_folder(Path(package.folder, "direct_url.json")):
            needs[folder] = f"the editable package {package.name}"
        elif not any(map(Path(package.folder).is_relative_to, roots)):
            needs[Path(package.folder).parent] = "the packages"
    outside = (path for path in sorted(needs) if not any(map(path.is_relative_to, roots)))
    return [f"{needs[path]} in {path}" for path in outside]


def _editable_folder(record: Path) -> Path | None:
    try:
        origin = json.loads(record.read_bytes())
        return (
            Path(unquote(urlsplit(origin["url"]).path)) if origin["dir_info"]["editable"] else None
        )
    except (FileNotFoundError, KeyError, TypeError, ValueError):  # It is from an index or a URL.
        return None
