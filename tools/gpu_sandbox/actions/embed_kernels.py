"""Writes the C source and header of a `cuda_kernels` or `hip_kernels` target."""

import importlib
from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.vendors import embedding


def run(request: Request) -> None:
    vendor = importlib.import_module(f"gpu_sandbox.vendors.{request['vendor']}.embedding")
    sources = [
        embedding.Source(name, tuple(vendor.image(**each) for each in images))
        for name, images in request["sources"]
    ]
    Path(request["header"]).write_text(embedding.header(request["target"], sources, vendor.HEADER))
    Path(request["code"]).write_text(embedding.code(request["target"], sources))
