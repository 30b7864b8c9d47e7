"""Decides whether a folder may be replaced by a new sandbox."""

import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from gpu_sandbox.assembly.store import find_store
from gpu_sandbox.base.atomic import new_directory
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.base.swap import Entry, entries
from gpu_sandbox.model import manifest


def new_sandbox(path: Path) -> AbstractContextManager[Path]:
    """An empty folder that replaces `path`, unless the user has added or changed a file there."""
    return new_directory(path, _unchanged_entries)


def _unchanged_entries(folder: Path) -> Iterator[Entry]:
    """The entries of the sandbox in `folder`. Raises at the first that is the user's."""
    try:
        listed = manifest.read(folder).files
    except GpuSandboxError as error:
        remedy = "Name a new folder, or remove this one yourself."
        raise GpuSandboxError(folder, "exists and is not a sandbox", remedy) from error
    folders = {str(parent) for path in listed for parent in Path(path).parents}
    for path, status in entries(folder):
        if stat.S_ISDIR(status.st_mode):
            ours = path in folders or bool(os.listdir(folder / path))  # Its files are checked next.
        elif path in listed:
            ours = _is_unchanged(folder / path, status, listed[path])
        else:
            ours = path == manifest.NAME and not manifest.was_edited(folder)
        if not ours:
            is_known = path in listed or path == manifest.NAME
            problem = "has been changed" if is_known else "is not part of the sandbox"
            cause = f"holds {path}, which {problem} and would be lost"
            raise GpuSandboxError(folder, cause, "Move it away, or name a new folder.")
        yield path, status


def _is_unchanged(file: Path, status: os.stat_result, entry: manifest.FileEntry) -> bool:
    if not stat.S_ISREG(status.st_mode) or status.st_size != entry.size:
        return False
    store = find_store()
    return bool(store and store.vouches_for(file, entry.sha256)) or sha256_of(file) == entry.sha256
