"""Lists the files under a folder, through symbolic links."""

import os
from collections.abc import Iterator

from gpu_sandbox.base.errors import GpuSandboxError

# Links to folders can make a small tree stand for an enormous one.
MAX_ENTRIES = 2_000_000


def walk(root: str | os.PathLike[str]) -> Iterator[str]:
    """The path from `root` of everything but folders, in an order that only names decide.

    A link to a folder counts as that folder, since Bazel presents one input as links or as plain
    files depending on where an action runs. A link to a folder that encloses it is passed over.
    """
    top = os.fspath(root)
    count = 0
    pending: list[tuple[str, frozenset[tuple[int, int]] | None]] = [("", frozenset())]
    while pending:
        path, enclosing = pending.pop()
        if enclosing is None:
            yield path
            continue
        folder = os.path.join(top, path)
        status = os.stat(folder)
        if (status.st_dev, status.st_ino) in enclosing:
            continue
        enclosing |= {(status.st_dev, status.st_ino)}
        with os.scandir(folder) as entries:
            listing = sorted(((entry.name, _is_folder(entry)) for entry in entries), reverse=True)
        count += len(listing)
        if count > MAX_ENTRIES:
            raise GpuSandboxError(
                top, f"holds more than {MAX_ENTRIES:,} entries", "Split it, or check its links."
            )
        pending += [
            (f"{path}{name}/", enclosing) if is_folder else (path + name, None)
            for name, is_folder in listing
        ]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A ring of links, which is reported only if the file is wanted.
        return False
