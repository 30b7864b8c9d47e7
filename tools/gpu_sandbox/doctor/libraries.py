"""Loads every library of a sandbox, and says where each came from."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpu_sandbox.doctor import probe
from gpu_sandbox.doctor.finding import Finding
from gpu_sandbox.launch.core import Session
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.spec.names import is_bundled_library, stem


def _lacks_host_library(error: str) -> bool:
    """Whether the file itself is sound, and the host has no version of what it needs."""
    return any(words in error for words in ("cannot open shared", "undefined symbol", "not found"))


def check(session: Session, sandbox: Sandbox, environ: Mapping[str, str]) -> Iterator[Finding]:
    """Load every library under the sandbox's seal, and report any foreign one that came along."""
    root, runtime = sandbox.directory, sandbox.runtime
    names = [Path(path).name for path in sandbox.files if is_bundled_library(path)]
    accounted = {os.path.realpath(root / "lib" / name) for name in names}
    mapped: set[str] = set()
    failed: set[str] = set()
    # A program gets the other files, such as zlib, only through one of the sandbox's libraries.
    asked = [name if runtime.is_sealed(name) else str(root / "lib" / name) for name in names]
    answers = probe.ask(session, probe.open_library, asked, environ)
    for name, answer in zip(names, answers, strict=True):
        optional = sandbox.exemption("missing-library", f"lib/{name}")
        if "error" not in answer:
            mapped.update(answer["mapped"])
            real = os.path.realpath(answer["path"])
            if real == os.path.realpath(root / "lib" / name) or not runtime.is_sealed(name):
                kind = " (a stand-in)" * (f"lib/{name}" in sandbox.stand_ins)
                yield Finding(name, "ok", answer["path"] + kind)
            else:
                remedy = f"To use the bundled one, take {stem(name)} out of GPU_SANDBOX_ALLOW."
                yield Finding(name, "warning", answer["path"], remedy)
                accounted.add(real)
        elif optional and _lacks_host_library(answer["error"]):
            yield Finding(name, "note", f"not loaded. {optional}")
        else:
            too_old = re.search(r"version .(GLIBC|GLIBCXX|CXXABI)_\S+ not found", answer["error"])
            remedy = "Use a distribution or image with a newer glibc and C++ runtime."
            yield Finding(name, "error", answer["error"], remedy if too_old else answer["remedy"])
            failed.add(stem(name))
    for path in sorted(mapped - accounted):
        if runtime.is_sealed(path) and stem(path) not in failed:
            remedy = "Unless GPU_SANDBOX_ALLOW lists it on purpose, take it out of LD_PRELOAD."
            yield Finding(Path(path).name, "warning", f"{path} is from the host", remedy)
