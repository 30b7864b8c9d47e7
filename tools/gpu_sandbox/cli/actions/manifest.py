"""Writes a sandbox's manifest, reusing the hashes that were taken while unpacking."""

import json
from pathlib import Path

from gpu_sandbox.base import records
from gpu_sandbox.cli.actions import Request
from gpu_sandbox.sandbox import layout


def _part(part: Request) -> layout.Part:
    index_path = part.pop("index")
    index = json.loads(Path(index_path).read_bytes()) if index_path else {}
    for path, placed in part["files"].items():
        if placed.pop("unchanged") and path in index.get("files", ()):
            placed["sha256"] = index["files"][path]["sha256"]
    return records.convert(layout.Part, {**part, "packages": index.get("packages", [])})


def run(request: Request) -> None:
    manifest = layout.describe([_part(part) for part in request["parts"]], **request["about"])
    Path(request["out"]).write_bytes(manifest.to_bytes())
