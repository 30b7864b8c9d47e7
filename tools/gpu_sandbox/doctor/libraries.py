"""Checks that a sandbox works on this host, and says what to do where it does not."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpu_sandbox.doctor import probe as doctor_probe
from gpu_sandbox.launch import loading
from gpu_sandbox.spec.components import Runtime, matches, stem


@dataclass(frozen=True)
class Finding:
    """What one check saw. Only an `error` keeps the sandbox from working."""

    subject: str
    status: Literal["ok", "note", "warning", "error"]
    detail: str
    remedy: str = ""


def tools(root: Path, runtime: Runtime) -> Iterator[Finding]:
    """Start each bundled tool: a copy can lose its mode, and a mount can forbid running it."""
    for component in runtime.components.values():
        for tool in component.tools if component.default else ():
            if not (root / tool).exists():
                yield Finding(tool, "note", "not bundled, so XLA may look on PATH")
                continue
            try:
                subprocess.run(
                    [root / tool, "--version"], capture_output=True, check=True, timeout=60
                )
            except (OSError, subprocess.SubprocessError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it failed"
                remedy = "Make it executable, on a mount without noexec, or build it again."
                yield Finding(tool, "error", f"cannot be run: {cause}", remedy)
            else:
                yield Finding(tool, "ok", "runs")


def _why_optional(runtime: Runtime, name: str) -> str:
    """The reason that the component data gives for a library needing more than the host policy."""
    for component in runtime.components.values():
        for exemption in component.exceptions:
            if "missing-library" in exemption.rules and matches(f"lib/{name}", exemption.files):
                return exemption.reason
    return ""


def _lacks_host_library(error: str) -> bool:
    """Whether the file itself is sound, and the host has no version of what it needs."""
    return any(words in error for words in ("cannot open shared", "undefined symbol", "not found"))


def _is_sealed(runtime: Runtime, name: str) -> bool:
    owner = runtime.owner(name)
    return owner is not None and not owner.shared_with_process


def libraries(root: Path, runtime: Runtime, environ: Mapping[str, str]) -> Iterator[Finding]:
    """Load every library through the shim, and report any foreign one that came along."""
    names = loading.libraries(root)
    accounted = {os.path.realpath(root / "lib" / name) for name in names}
    mapped: set[str] = set()
    failed: set[str] = set()
    answers = doctor_probe.ask(root, doctor_probe.open_library, names, environ)
    for name, answer in zip(names, answers, strict=True):
        if "error" not in answer:
            mapped.update(answer["mapped"])
            real = os.path.realpath(answer["path"])
            if real == os.path.realpath(root / "lib" / name) or not _is_sealed(runtime, name):
                yield Finding(name, "ok", answer["path"])
            else:
                remedy = f"To use the bundled one, take {stem(name)} out of GPU_SANDBOX_ALLOW."
                yield Finding(name, "warning", answer["path"], remedy)
                accounted.add(real)
        elif (reason := _why_optional(runtime, name)) and _lacks_host_library(answer["error"]):
            yield Finding(name, "note", f"not loaded. {reason}")
        else:
            yield Finding(name, "error", answer["error"], answer["remedy"])
            failed.add(stem(name))
    for path in sorted(mapped - accounted):
        if _is_sealed(runtime, path) and stem(path) not in failed:
            remedy = "Unless GPU_SANDBOX_ALLOW lists it on purpose, take it out of LD_PRELOAD."
            yield Finding(Path(path).name, "warning", f"{path} is from the host", remedy)
