"""Bundles the code objects of one HIP source, and writes the C source that embeds the bundle."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.vendors.rocm import bundle, fat_binary


def run(request: Request) -> None:
    with open(request["bundle"], "wb") as stream:
        bundle.create({target: Path(path) for target, path in request["objects"].items()}, stream)
    Path(request["code"]).write_text(
        fat_binary.definitions(Path(request["host"]), request["bundle"])
    )
