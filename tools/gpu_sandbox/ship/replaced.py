"""Which of a program's files a sandbox replaces."""

import os
from collections.abc import Collection
from pathlib import Path

from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.base.resources import load_data
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.program.reader import Program
from gpu_sandbox.spec.components import EXTRA_COMPONENT, OWN_COMPONENT
from gpu_sandbox.spec.names import is_library, major_version, stem


class Replaced:
    """`packed` has the paths of the sandbox's files that go into the image."""

    def __init__(self, sandbox: Sandbox, packed: Collection[str], program: Program) -> None:
        self._sandbox, runtime = sandbox, sandbox.runtime
        known = {*sandbox.files, *sandbox.trimmed}
        self._libraries = {(stem(p), major) for p in known for major in (major_version(p), "")}
        held = {*sandbox.components, *map(runtime.owner_of_path, sandbox.trimmed)}
        components = [runtime.components[name] for name in held & runtime.components.keys()]
        self._plugins = {
            name for each in components for name in each.renamed.get(runtime.plugin, ())
        }
        wheels = {w for each in components for w in each.packages.get(sandbox.major_version, ())}
        self._of_wheels = {each.file for each in program.binaries if each.package in wheels}
        self._cut_tools = {Path(p).name for p in sandbox.trimmed if "bin" in p.split("/")}
        self._profilers = load_data("common/policy.bzl")["NAME_RULES"]["profiler"]
        self._twins: dict[tuple[str, int], list[str]] = {}
        for path in packed:
            entry = sandbox.files[path]
            if entry.role != "license" and entry.component not in (OWN_COMPONENT, EXTRA_COMPONENT):
                self._twins.setdefault((Path(path).name, entry.size), []).append(path)

    def is_unused(self, file: Path) -> bool:
        """Whether the seal never lets the program have `file`, or `trim` cut the sandbox's."""
        name, sandbox = file.name, self._sandbox
        if name in self._plugins or (name in self._cut_tools and file in self._of_wheels):
            return True
        if not (is_library(name) and sandbox.runtime.is_sealed(name)) or sandbox.is_allowed(name):
            return False
        if any(file.with_name(each).exists() for each in self._profilers):
            return False
        return file in self._of_wheels or (stem(name), major_version(name)) in self._libraries

    def twin(self, file: Path, status: os.stat_result) -> str | None:
        """The sandbox's path for the same tool, header or data. Programs open those by path."""
        paths = self._twins.get((file.name, status.st_size), ())
        return next((p for p in paths if self._sandbox.files[p].sha256 == sha256_of(file)), None)
