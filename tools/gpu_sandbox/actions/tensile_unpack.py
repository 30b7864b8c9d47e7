"""Puts Tensile and rocBLAS's logic files into the current folder, and prints what they offer."""

import dataclasses
from pathlib import Path

from gpu_sandbox.actions import Request, reply
from gpu_sandbox.vendors.rocm.generator import source


def run(request: Request) -> None:
    tensile, logic = (Path(request[key]) if request[key] else None for key in ("path", "logic"))
    locked = [Path(each) for each in request["locked"]]
    reply(dataclasses.asdict(source.install(locked, Path(), tensile, logic)))
