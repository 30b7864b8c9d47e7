"""Finds locked files among those that are already on the machine."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError

MAX_FILES = 5_000_000
_ARCHIVE_SUFFIXES = (".whl", ".tar.gz", ".tar.xz")


class LocalFiles:
    """The archives under `folders`, and the files of `sizes`. Their hashes are not checked."""

    def __init__(self, folders: Sequence[Path], sizes: Iterable[int]) -> None:
        self._by_size: dict[int, list[Path]] = {size: [] for size in sizes}
        self._archives: dict[str, list[Path]] = {}
        for folder in folders:
            if not folder.is_dir():
                raise GpuSandboxError(folder, "is not a folder", "Check the path given to --from.")
            for count, (path, size) in enumerate(_files(folder)):
                if count >= MAX_FILES:
                    cause = f"holds more than the limit of {MAX_FILES:,} files"
                    raise GpuSandboxError(folder, cause, "Name a folder further down.")
                if size in self._by_size:
                    self._by_size[size].append(Path(path))
                if path.endswith(_ARCHIVE_SUFFIXES):
                    self._archives.setdefault(os.path.basename(path), []).append(Path(path))

    def archives_named(self, name: str) -> list[Path]:
        """The wheels or archives of that name, whatever their size."""
        return self._archives.get(name, [])

    def candidates(self, name: str, size: int) -> list[Path]:
        """The files of that size, those of that name first."""
        return sorted(self._by_size.get(size, ()), key=lambda path: path.name != name)


def _files(folder: Path) -> Iterator[tuple[str, int]]:
    for parent, _, names in os.walk(folder):
        for name in names:
            path = os.path.join(parent, name)
            if os.path.isfile(path) and os.access(path, os.R_OK):
                yield path, os.path.getsize(path)
