"""Unpacks a CUDA component into a repository, and prints what is there."""

import dataclasses
from pathlib import Path

from gpu_sandbox.actions import Request, reply
from gpu_sandbox.assembly.unpack import Unpacker
from gpu_sandbox.base.text import json_bytes
from gpu_sandbox.spec.components import load_runtime


def run(request: Request) -> None:
    runtime = load_runtime("cuda")
    component = runtime.components[request["component"]]
    component.check_version(request["version"])
    unpacker = Unpacker(component, Path.cwd(), request["major"], runtime.plugin)
    for source in request["sources"]:
        unpacker.add(Path(source), request["hashes"])
    unpacker.check_found(request["sources"])
    if component.sources:
        from gpu_sandbox.vendors.cuda import (
            zlib,  # Slow to import, and only one component needs it.
        )

        zlib.configure(Path("src"))
    files = {path: dataclasses.asdict(entry) for path, entry in sorted(unpacker.files.items())}
    Path("index.json").write_bytes(json_bytes({"packages": request["packages"], "files": files}))
    roles = {path: entry["role"] for path, entry in files.items()}
    reply({"roles": roles, "origins": unpacker.origins})
