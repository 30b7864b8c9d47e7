"""Carries out a plan. This is the only part of the editor that writes."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from gpu_sandbox.base.atomic import new_file
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import copy_contents
from gpu_sandbox.elf.patches import Plan
from gpu_sandbox.elf.source import Source, StrPath


@contextlib.contextmanager
def staged(source: Source, plan: Plan, output: StrPath) -> Iterator[str]:
    """Yield the path of the edited file, which replaces `output` if the block ends well."""
    target = Path(os.path.realpath(output))
    if os.path.exists(output) and not os.path.isfile(output):
        raise GpuSandboxError(output, "is not a regular file", "Name a file to write.")
    if os.path.islink(target):
        raise GpuSandboxError(output, "is a loop of symlinks", "Name a file to write.")
    status = os.fstat(source.descriptor)
    in_place = target == Path(os.path.realpath(source.path))
    # A copy has a new owner, so it must not be set-user-ID; and that owner may edit it again.
    mode = stat.S_IMODE(status.st_mode) if in_place else status.st_mode & 0o777 | stat.S_IWUSR
    with new_file(target) as stream:
        descriptor = stream.fileno()
        os.fchmod(descriptor, 0o600)  # The input may be private.
        write(source, plan, descriptor)
        yield str(stream.name)
        if in_place and not _keep_identity(source.descriptor, descriptor):
            mode &= ~(stat.S_ISUID | stat.S_ISGID)
        os.fchmod(descriptor, mode)


def write(source: Source, plan: Plan, descriptor: int) -> None:
    """Fill the empty file `descriptor` with the edited source."""
    copy_contents(source.descriptor, descriptor)
    os.ftruncate(descriptor, plan.kept)
    for offset, data, _ in plan.patches:
        left = memoryview(data)
        while left:
            left = left[os.pwrite(descriptor, left, offset + len(data) - len(left)) :]


def _keep_identity(original: int, replacement: int) -> bool:
    """Carry over owner and extended attributes where allowed. Say whether the owner was kept."""
    status, owner_kept = os.fstat(original), True
    try:
        os.fchown(replacement, status.st_uid, status.st_gid)
    except OSError:
        owner_kept = False
    # After the owner: changing that clears file capabilities. macOS has no such calls.
    with contextlib.suppress(OSError, AttributeError):
        for name in os.listxattr(original):
            with contextlib.suppress(OSError):
                os.setxattr(replacement, name, os.getxattr(original, name))
    return owner_kept
