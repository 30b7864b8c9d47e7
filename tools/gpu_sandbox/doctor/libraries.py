"""Loads every library of a sandbox, and says where each came from."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpu_sandbox.doctor import probe
from gpu_sandbox.doctor.finding import Finding
from gpu_sandbox.launch import loading
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.spec.names import stem


def _lacks_host_library(error: str) -> bool:
    """Whether the file itself is sound, and the host has no version of what it needs."""
    return any(words in error for words in ("cannot open shared", "undefined symbol", "not found"))


def check(sandbox: Sandbox, environ: Mapping[str, str]) -> Iterator[Finding]:
    """Load every library through the shim, and report any foreign one that came along."""
    root, runtime = sandbox.directory, sandbox.runtime
    names = loading.libraries(root)
    accounted = {os.path.realpath(root / "lib" / name) for name in names}
    mapped: set[str] = set()
    failed: set[str] = set()
    answers = probe.ask(root, probe.open_library, names, environ)
    for name, answer in zip(names, answers, strict=True):
        optional = sandbox.exemption("missing-library", f"lib/{name}")
        if "error" not in answer:
            mapped.update(answer["mapped"])
            real = os.path.realpath(answer["path"])
            if real == os.path.realpath(root / "lib" / name) or not runtime.is_sealed(name):
                yield Finding(name, "ok", answer["path"])
            else:
                remedy = f"To use the bundled one, take {stem(name)} out of GPU_SANDBOX_ALLOW."
                yield Finding(name, "warning", answer["path"], remedy)
                accounted.add(real)
        elif optional and _lacks_host_library(answer["error"]):
            yield Finding(name, "note", f"not loaded. {optional}")
        else:
            yield Finding(name, "error", answer["error"], answer["remedy"])
            failed.add(stem(name))
    for path in sorted(mapped - accounted):
        if runtime.is_sealed(path) and stem(path) not in failed:
            remedy = "Unless GPU_SANDBOX_ALLOW lists it on purpose, take it out of LD_PRELOAD."
            yield Finding(Path(path).name, "warning", f"{path} is from the host", remedy)
