"""Applies the patches of a Debian source package, with no `patch` program."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages import archive

_FOLDER = "debian/patches/"
_FILE = re.compile(rb"^--- (?:a/)?(\S+).*\n\+\+\+ (?:b/)?(\S+).*\n", re.MULTILINE)
_HUNK = re.compile(rb"^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n", re.MULTILINE)
_ABSENT = b"/dev/null"


def apply(debian_tar: Path, place: Callable[[str], Path | None]) -> None:
    """Patch the files in the series' order. `place` says where each is, or None to skip it."""
    patches = {
        member.name.removeprefix(_FOLDER): b"".join(member.chunks())
        for member in archive.members(debian_tar)
        if member.name.startswith(_FOLDER)
    }
    for name in re.findall(r"^[^#\s]\S*", patches["series"].decode(), re.MULTILINE):
        _, *fields = _FILE.split(patches[name])
        for old, new, diff in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            if file := place((old if new == _ABSENT else new).decode()):
                if new == _ABSENT:
                    file.unlink()
                else:
                    _patch(file, b"" if old == _ABSENT else file.read_bytes(), diff, name)


def _hunks(diff: bytes) -> Iterator[tuple[int, list[bytes], list[bytes]]]:
    """Where each hunk starts once the earlier ones are applied, its old lines and its new."""
    _, *fields = _HUNK.split(diff)
    for at in range(0, len(fields), 4):
        old_count, start, new_count, body = fields[at : at + 4]
        lines = body.splitlines(keepends=True)
        old = [line[1:] for line in lines if line.startswith((b" ", b"-"))][: int(old_count or 1)]
        new = [line[1:] for line in lines if line.startswith((b" ", b"+"))][: int(new_count or 1)]
        yield max(int(start) - 1, 0), old, new


def _patch(file: Path, text: bytes, diff: bytes, name: str) -> None:
    lines = text.splitlines(keepends=True)
    for stated, old, new in _hunks(diff):
        # A hunk may have moved since it was written. The nearest place that fits is taken.
        places = (stated + sign * step for step in range(len(lines) + 1) for sign in (1, -1))
        start = next((at for at in places if at >= 0 and lines[at : at + len(old)] == old), None)
        if start is None:
            raise GpuSandboxError(file, f"does not fit the patch {name}", "Write the lock again.")
        lines[start : start + len(old)] = new
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(b"".join(lines))
