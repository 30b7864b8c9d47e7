"""The files and links of a folder that a user names."""

import mmap
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError


@dataclass
class Listing:
    """A folder's contents by relative path. A link to a file outside it counts as that file."""

    files: dict[str, Path] = field(default_factory=dict)
    inner_links: dict[str, str] = field(default_factory=dict)  # To the path that it resolves to.
    outer_links: dict[str, str] = field(default_factory=dict)  # To a folder elsewhere, or nothing.
    empty_folders: list[str] = field(default_factory=list)


def scan(folder: Path) -> Listing:
    """List `folder`, in a fixed order."""
    if not folder.is_dir():
        raise GpuSandboxError(folder, "is not a folder", "Check the path.")
    listing, root, pending = Listing(), Path(os.path.realpath(folder)), [""]
    for prefix in pending:
        names = sorted(os.listdir(folder / prefix))
        if prefix and not names:
            listing.empty_folders.append(prefix.rstrip("/"))
        for path in (prefix + name for name in names):
            source = folder / path
            mode = source.lstat().st_mode
            if stat.S_ISDIR(mode):
                pending.append(path + "/")
            elif stat.S_ISREG(mode):
                listing.files[path] = source
            elif stat.S_ISLNK(mode):
                _add_link(listing, path, source, root)
            else:
                raise GpuSandboxError(
                    source, "is a device, socket or pipe", "Name a folder of ordinary files."
                )
    return listing


def _add_link(listing: Listing, path: str, source: Path, root: Path) -> None:
    end = Path(os.path.realpath(source))
    if not os.path.exists(source):
        listing.outer_links[path] = os.readlink(source)
    elif end.is_relative_to(root):
        listing.inner_links[path] = str(end.relative_to(root))
    elif end.is_file():
        listing.files[path] = source
    else:
        listing.outer_links[path] = str(end)


def contains(file: Path, *texts: bytes) -> bool:
    """Whether one of `texts` is anywhere in a file that is not empty."""
    with open(file, "rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        return any(data.find(text) >= 0 for text in texts)
