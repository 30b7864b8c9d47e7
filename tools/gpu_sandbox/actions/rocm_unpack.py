"""Lays out ROCm's trees and packages in a repository, and prints what is there."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.actions.repository import reply_unpacked
from gpu_sandbox.assembly.plan import Part
from gpu_sandbox.packages import deb_lock
from gpu_sandbox.spec.components import load_runtime
from gpu_sandbox.vendors.rocm.unpack import unpack, with_suite


def run(request: Request) -> None:
    paths = [Path(each) for each in request["paths"]]
    parts, consulted = unpack(paths, Path(), request["data"], request["exclude"])
    names = load_runtime("rocm").components
    lock = deb_lock.read(Path(request["lock"])) if request["lock"] else None
    reply_unpacked([with_suite(parts.get(name, Part(name, {})), lock) for name in names], consulted)
