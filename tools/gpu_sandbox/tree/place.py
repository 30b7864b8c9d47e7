"""Puts files in place at the least cost that leaves their sources unharmed."""

import os
import stat
from collections.abc import Iterator, Mapping

from gpu_sandbox.base.errors import GpuSandboxError, from_os_error
from gpu_sandbox.base.files import copy_contents

# What Bazel gives every output.
MODE = 0o555
# Below this, asking for a clone and looking for holes cost more than the copy.
_SMALL = 1 << 16

StrPath = str | os.PathLike[str]


def place_file(
    source: StrPath, target: StrPath, *, link: bool = True, preserve_mtime: bool = False
) -> bool:
    """Make the new file `target`, with `MODE` and the bytes of `source`; True if hard-linked.

    The two names of a hard link share a mode and an owner, so only a source of ours that already
    has `MODE` is linked. Any other is cloned or copied. The folder of `target` must exist.
    """
    status = os.lstat(source)
    if stat.S_ISLNK(status.st_mode):
        source, status = _follow(source)
    if not stat.S_ISREG(status.st_mode):
        raise GpuSandboxError(source, "is not a regular file", "Leave it out.")
    if link and stat.S_IMODE(status.st_mode) == MODE and status.st_uid == os.geteuid():
        try:
            os.link(source, target)
            return True
        except OSError:
            pass  # Another mount, or too many links. A lasting fault fails the copy as well.
    try:
        _copy(source, target, status.st_size)
    except OSError as error:
        raise from_os_error(error, error.filename or target) from error
    if preserve_mtime:
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    return False


def place_all(
    placements: Mapping[str, str], directory: str, *, link_under: str | None, preserve_mtime: bool
) -> Iterator[tuple[str, bool]]:
    """Carry out a plan in `directory`, yielding each path and whether it was linked.

    Only sources whose path starts with `link_under` may be linked; None is for none. A symbolic
    link could lead out of that folder, so it is linked only where `link_under` is empty.
    """
    for folder in {"", *(path.rpartition("/")[0] for path in placements)}:
        os.makedirs(f"{directory}/{folder}", exist_ok=True)
    for path, source in placements.items():
        target = f"{directory}/{path}"
        link = link_under is not None and source.startswith(link_under)
        link = link and not (link_under and os.path.islink(source))
        yield path, place_file(source, target, link=link, preserve_mtime=preserve_mtime)


def _follow(link: StrPath) -> tuple[str, os.stat_result]:
    try:
        return os.path.realpath(link), os.stat(link)
    except OSError as error:
        cause = f"is a link to {os.readlink(link)}, which leads to no file"
        raise GpuSandboxError(link, cause, "Fix the link or leave it out.") from error


def _copy(source: StrPath, target: StrPath, size: int) -> None:
    reader = os.open(source, os.O_RDONLY)
    try:
        writer = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            if size > _SMALL or os.write(writer, os.read(reader, size)) != size:
                copy_contents(reader, writer)
            os.fchmod(writer, MODE)
        except BaseException:
            os.unlink(target)
            raise
        finally:
            os.close(writer)
    finally:
        os.close(reader)
