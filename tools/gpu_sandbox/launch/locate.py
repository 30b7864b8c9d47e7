"""Finds the sandbox that a user names: a folder, or a path in Bazel's runfiles."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.launch.loading import VERIFY
from gpu_sandbox.model.manifest import runtime_of
from gpu_sandbox.spec.components import Runtime


def locate(directory: str | os.PathLike[str]) -> tuple[Path, Runtime]:
    """The absolute path and the runtime of a sandbox that can be loaded."""
    folder = Path(directory)
    if not folder.is_dir() and not folder.is_absolute():
        folder = next(filter(Path.is_dir, _in_runfiles(folder.as_posix())), folder)
    runtime = runtime_of(folder)
    if not (folder / "lib" / runtime.shim).exists():
        raise GpuSandboxError(folder, f"has no lib/{runtime.shim}, so is not sealed", VERIFY)
    return Path(os.path.realpath(folder)), runtime


def _in_runfiles(name: str) -> Iterator[Path]:
    """Where `name` may be, whether it starts with a module's name or with its folder's."""
    module, _, rest = name.partition("/")
    for mapping in filter(Path.is_file, _runfile("_repo_mapping")):
        # Each line is "asking repository,apparent name,folder", the main repository's first.
        for line in mapping.read_text(errors="surrogateescape").splitlines():
            if line.split(",")[1:2] == [module]:
                yield from _runfile(f"{line.rpartition(',')[2]}/{rest}")
    yield from _runfile(name)


def _runfile(name: str) -> Iterator[Path]:
    """Runfiles are a tree of links, or only a manifest."""
    trees = os.environ.get("RUNFILES_DIR"), os.environ.get("TEST_SRCDIR"), f"{sys.argv[0]}.runfiles"
    yield from (Path(tree, name) for tree in trees if tree)
    manifest = Path(os.environ.get("RUNFILES_MANIFEST_FILE", ""))
    if manifest.is_file():
        for line in manifest.read_text(errors="surrogateescape").splitlines():
            key, _, target = line.removeprefix(" ").partition(" ")
            if line.startswith(" "):  # Such a line escapes spaces, newlines and backslashes.
                key, target = (
                    text.replace(r"\s", " ").replace(r"\n", "\n").replace(r"\b", "\\")
                    for text in (key, target)
                )
            if key == name:
                yield Path(target)
