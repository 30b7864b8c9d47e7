"""Writes the C source and header of a `cuda_kernels` target."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.base import records
from gpu_sandbox.vendors.cuda import embedding


def run(request: Request) -> None:
    sources = [records.convert(embedding.Source, source) for source in request["sources"]]
    Path(request["header"]).write_text(embedding.header(request["target"], sources))
    Path(request["code"]).write_text(embedding.code(request["target"], sources))
