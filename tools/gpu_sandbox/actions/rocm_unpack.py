"""Lays out ROCm's trees and packages in a repository, and prints what is there."""

import dataclasses
from pathlib import Path

from gpu_sandbox.actions import Request, reply
from gpu_sandbox.base.text import json_bytes
from gpu_sandbox.vendors.rocm.unpack import unpack


def run(request: Request) -> None:
    paths = [Path(each) for each in request["paths"]]
    components, read = unpack(paths, Path(), request["data"], request["exclude"])
    for name, each in components.items():
        index = {
            "packages": [dataclasses.asdict(package) for package in each.packages],
            "files": {path: {"sha256": sha256} for path, sha256 in each.sha256.items()},
            "edits": {path: {"relocated": True} for path in each.relocated},
        }
        Path(f"{name}.index.json").write_bytes(json_bytes(index))
    summary = {
        name: {"version": each.version, "roles": each.roles, "edits": each.elf_edits}
        for name, each in components.items()
    }
    outside = [path for path in read if not path.is_relative_to(Path.cwd())]
    reply(
        {
            "components": summary,
            "files": [str(path) for path in outside if not path.is_dir()],
            "folders": [str(path) for path in outside if path.is_dir()],
        }
    )
