"""Decides the source of every file of a directory, before anything is written."""

import filecmp
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.tree.filters import Filters
from gpu_sandbox.tree.walk import walk


class Source(NamedTuple):
    """A file or folder at `location`, which is `path` in `repository` and belongs to `package`."""

    location: str
    path: str
    repository: str = ""
    package: str = ""


def plan(name: str, sources: Iterable[Source], filters: Filters, overwrite: bool) -> dict[str, str]:
    """Each path in the directory, with the location of its file. Errors are about `name`."""
    chosen: dict[str, Source] = {}
    dropped: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for file in _files(sources):
        rooted = filters.rooted(file.path)
        dropper = filters.drops_owner(file.repository, file.package) or filters.drops_path(rooted)
        if dropper:
            dropped[dropper] += 1
            examples.setdefault(dropper, file.location)
            continue
        path = filters.renamed(rooted)
        if path == "." or path.partition("/")[0] == "..":
            raise GpuSandboxError(
                name,
                f"{file.location} would go to {path!r}, which is not inside the directory",
                "Fix replace_prefixes.",
            )
        earlier = chosen.get(path)
        if earlier and not overwrite and not _is_repeat(earlier, file):
            raise GpuSandboxError(
                name,
                f"both {earlier.location} and {file.location} would go to {path}",
                "Exclude or rename one, or set allow_overwrites to keep the later.",
            )
        chosen[path] = file
    if dropped and not chosen:
        tally = "; ".join(f"{key} drops {n}, such as {examples[key]}" for key, n in dropped.items())
        raise GpuSandboxError(name, f"the filters leave no file ({tally})", "Widen the filters.")
    placements = {path: file.location for path, file in chosen.items()}
    _check_folders(name, placements)
    return placements


def _files(sources: Iterable[Source]) -> Iterator[Source]:
    for source in sources:
        if not os.path.isdir(source.location):
            yield source
            continue
        location, path, repository, package = source
        for below in walk(location):
            yield Source(f"{location}/{below}", f"{path}/{below}", repository, package)


def _is_repeat(first: Source, second: Source) -> bool:
    """Whether these are one file listed twice, or a source file and its copy among the outputs."""
    return (first.repository, first.path) == (second.repository, second.path) and (
        first.location == second.location
        or filecmp.cmp(first.location, second.location, shallow=False)
    )


def _check_folders(name: str, placements: dict[str, str]) -> None:
    """Refuse a path that is needed both for a file and for a folder."""
    folders = {""}
    for path, location in placements.items():
        folder = path
        while (folder := folder.rpartition("/")[0]) not in folders:
            if folder in placements:
                raise GpuSandboxError(
                    name,
                    f"{placements[folder]} would go to {folder}, a folder that {location} needs",
                    "Exclude or rename one.",
                )
            folders.add(folder)
