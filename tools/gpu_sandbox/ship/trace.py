"""Reads what `run --trace` writes: a header, then one path in the sandbox a line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.text import read_text
from gpu_sandbox.model import manifest
from gpu_sandbox.model.sandbox import Sandbox

_HEADER = re.compile(r"# gpu-sandbox trace (\S+)")
_FORMATS = "1", "2"
# Format 2 puts this before a library that was loaded and not used. Format 1 could not tell.
_UNCALLED = "uncalled "
_INCOMPLETE = "# incomplete"


@dataclass(frozen=True)
class Trace:
    """The paths that runs used, and the libraries that they loaded. A path may be in both."""

    used: set[str] = field(default_factory=set)
    loaded: set[str] = field(default_factory=set)


def read(files: Sequence[Path], sandbox: Sandbox) -> Trace:
    """A path that `sandbox` lacks is an error, since the workload needs it."""
    trace = Trace()
    for file in files:
        contents = read_text(file)
        if not contents.strip():
            raise GpuSandboxError(file, "is empty", "Write it with `gpu-sandbox run --trace`.")
        for number, text in enumerate(contents.split("\n"), 1):
            line = text.strip("\ufeff \t")  # Joining files leaves byte order marks in the middle.
            path = line if line in sandbox.files else line.removeprefix(_UNCALLED).lstrip()
            if path in sandbox.files and not (path == line and path in sandbox.stand_ins):
                (trace.used if path == line else trace.loaded).add(path)
            elif line.startswith("#"):
                _check_comment(file, line)
            elif line and line != manifest.NAME:
                raise _absent(file, number, path, sandbox)
    return trace


def _check_comment(file: Path, line: str) -> None:
    if (header := _HEADER.fullmatch(line)) and header[1] not in _FORMATS:
        cause = f"has format version {header[1]}, and this release reads up to {_FORMATS[-1]}"
        raise GpuSandboxError(file, cause, "Upgrade rules_gpu_sandbox.")
    if line == _INCOMPLETE:
        cause = "lacks some files, as the launcher said when it wrote it"
        raise GpuSandboxError(file, cause, "Delete it, and trace again.")


def _absent(file: Path, number: int, path: str, sandbox: Sandbox) -> GpuSandboxError:
    if path in sandbox.trimmed | sandbox.stand_ins:
        cause = f"line {number} names {path}, which was already trimmed from {sandbox.directory}"
        return GpuSandboxError(file, cause, "Trim the full sandbox instead.")
    return GpuSandboxError(
        file,
        f"line {number} names {path[:200]!r}, which is not a file of {sandbox.directory}",
        "Trace again in this sandbox with `gpu-sandbox run --trace`, or delete the line.",
    )
