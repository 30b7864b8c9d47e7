"""Loads things in a child process, so that a crash or a hang is a finding like any other."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.launch import loading

TIMEOUT_SECONDS = 120
Answer = dict[str, Any]
Probe = Callable[[loading.Session, str], Answer]

_CHILD = (
    "import sys; sys.path.append(sys.argv[1]);"
    f"import {__name__} as probe; probe.serve(*sys.argv[2:])"
)


def ask(
    root: Path, probe: Probe, names: Sequence[str], environ: Mapping[str, str]
) -> Iterator[Answer]:
    """`probe`'s answer for each name. A failure's has `error` and `remedy`."""
    while names:
        with tempfile.NamedTemporaryFile("r") as answers:
            command = [
                sys.executable,
                "-I",
                "-S",
                "-B",
                "-c",
                _CHILD,
                str(Path(__file__).parents[2]),
            ]
            command += [str(root), probe.__module__, probe.__name__, answers.name, *names]
            ending = _run(command, environ)
            done = [json.loads(line) for line in answers]
        if len(done) < len(names):
            remedy = "Check the sandbox with `gpu-sandbox verify`, and unset LD_PRELOAD."
            done.append({"error": f"loading it {ending}", "remedy": remedy})
        yield from done
        names = names[len(done) :]


def _run(command: Sequence[str], environ: Mapping[str, str]) -> str:
    """Run the child, and say how it ended."""
    try:
        child = subprocess.run(
            command,
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"took more than {TIMEOUT_SECONDS} s"
    if child.returncode < 0:
        return f"crashed the process ({signal.strsignal(-child.returncode)})"
    return ": ".join(
        [f"ended the process with {child.returncode}", *child.stderr.splitlines()[-1:]]
    )


def serve(directory: str, module: str, function: str, answers: str, *names: str) -> None:
    """The child. Its answers go to a file, since libraries print too."""
    probe = getattr(import_module(module), function)
    with open(answers, "w", buffering=1) as stream:
        for name in names:
            try:
                answer = probe(loading.Session(Path(directory)), name)
            except GpuSandboxError as error:
                answer = {"error": error.cause, "remedy": error.remedy}
            stream.write(json.dumps(answer) + "\n")
    os._exit(0)  # The vendors' exit handlers are not under test.


def open_library(session: loading.Session, name: str) -> Answer:
    """Where `name` came from, and every library that is mapped by now."""
    handle = session.open(name)
    if name == session.plugin.name:
        get_api = getattr(ctypes.CDLL(None, handle=handle), "GetPjrtApi", None)
        if not get_api:
            return {"error": "it has no GetPjrtApi", "remedy": "Bundle a PJRT plugin."}
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        mapped = {line[line.index("/") :].rstrip("\n") for line in maps if "/" in line}
    return {"path": loading.path_of(handle), "mapped": sorted(mapped)}
