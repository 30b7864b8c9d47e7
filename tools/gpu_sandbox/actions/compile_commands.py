"""Writes a workspace's compile_commands.json, under `bazel run`."""

import os
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any

from gpu_sandbox.actions import Request
from gpu_sandbox.base.atomic import new_file
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.text import json_bytes, read_json

# Only what changes how a source is parsed, since clangd reports each flag that it does not know.
_WITH_PATH = ("-I", "-cxx-isystem", "-idirafter", "-imacros", "-include", "-iquote", "-isystem")
_WITH_VALUE = (*_WITH_PATH, "--sysroot", "-D", "-U", "-target")
_JOINED = ("--cuda-path=", "--offload-arch=", "--target=", "-nostdinc", "-std=", "-stdlib=")
_PATH = re.compile(rf"({'|'.join(_WITH_PATH)}|--cuda-path=|--sysroot=)?((?:bazel-out|external)/.*)")
_REMEDY = "Correct it, or remove it to start a new one."


def run(request: Request) -> None:
    if not (folder := os.environ.get("BUILD_WORKSPACE_DIRECTORY")):
        raise GpuSandboxError("compile_commands", "has no workspace", "Start it with `bazel run`.")
    own_path = os.path.realpath(os.environ["GPU_SANDBOX_REQUEST"])
    execution_root = Path(own_path.removesuffix(request["own_path"]))
    entries = [_entry(each, Path(folder), execution_root) for each in request["entries"]]
    by_file = {entry["file"]: entry for entry in entries}
    output = Path(folder, "compile_commands.json")
    merged = [*_others(output, by_file), *by_file.values()]
    with new_file(output) as file:
        file.write(json_bytes(merged))
    print(f"Wrote {output}: {len(by_file)} sources")


def _others(output: Path, ours: Container[str]) -> list[Any]:
    entries = read_json(output, _REMEDY) if output.exists() else []
    try:
        paths = [os.path.normpath(Path(each["directory"], each["file"])) for each in entries]
    except (KeyError, TypeError) as error:
        raise GpuSandboxError(output, "is not a compilation database", _REMEDY) from error
    return [entry for entry, path in zip(entries, paths, strict=True) if path not in ours]


def _entry(entry: Request, workspace: Path, execution_root: Path) -> dict[str, Any]:
    source = str(workspace / entry["source"])
    words = [_absolute(word, execution_root) for word in _for_parsing(entry["words"])]
    if entry["is_cuda"]:
        words = [word for word in words if not re.fullmatch(r"-std=\w+\+\+(0.|1[14y]|98)", word)]
        cuda = ["-x", "cuda", "--cuda-host-only", "-Wno-unknown-cuda-version", "-std=c++17"]
        words = [*cuda, *words]
    arguments = ["clang" if source.endswith(".c") else "clang++", *words, "-c", source]
    return {"directory": str(workspace), "file": source, "arguments": arguments}


def _for_parsing(words: Sequence[str]) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        if word in _WITH_VALUE:
            yield from (word, next(rest, ""))
        elif word.startswith(_WITH_VALUE + _JOINED):
            yield word
        elif word.startswith("--std="):
            yield word[1:]


def _absolute(word: str, execution_root: Path) -> str:
    """Each build removes the execution root's links to repositories that it does not use."""
    if not (found := _PATH.fullmatch(word)):
        return word
    root = execution_root if found[2].startswith("bazel-out") else execution_root.parents[1]
    return f"{found[1] or ''}{root / found[2]}"
