"""Writes a sandbox's manifest, reusing the hashes that were taken while unpacking."""

import json
from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.assembly import layout
from gpu_sandbox.base import records
from gpu_sandbox.spec.components import load_runtime


def _part(part: Request) -> layout.Part:
    index_path = part.pop("index")
    index = json.loads(Path(index_path).read_bytes()) if index_path else {}
    for path, placed in part["files"].items():
        if placed.pop("unchanged") and path in index.get("files", ()):
            placed["sha256"] = index["files"][path]["sha256"]
    indexed = {"packages": index.get("packages", []), "edits": index.get("edits", {})}
    return records.convert(layout.Part, {**part, **indexed})


def _runtime_version(runtime_name: str, parts: list[layout.Part]) -> str:
    """Where no lock states it, a runtime goes by the version of its main library's component."""
    runtime = load_runtime(runtime_name)
    owner = runtime.owner(runtime.versioned_by)
    return next((part.version for part in parts if owner and part.name == owner.name), "unknown")


def run(request: Request) -> None:
    parts, about = [_part(part) for part in request["parts"]], request["about"]
    about["runtime_version"] = about["runtime_version"] or _runtime_version(about["runtime"], parts)
    manifest = layout.describe(parts, **about)
    Path(request["out"]).write_bytes(manifest.to_bytes())
