"""Unpacks a CUDA component into a repository, and prints what is there."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.actions.repository import reply_unpacked
from gpu_sandbox.assembly.unpack import Unpacker, check_version
from gpu_sandbox.model.manifest import Origin
from gpu_sandbox.spec.components import load_runtime


def run(request: Request) -> None:
    runtime = load_runtime("cuda").with_declared(request["declared"], "MODULE.bazel")
    component = runtime.components[request["component"]]
    check_version(component, request["version"])
    unpacker = Unpacker(component, Path.cwd(), request["major"])
    for source in request["sources"]:
        unpacker.add(Path(source), request["hashes"])
    unpacker.check_found(request["sources"])
    if component.sources:
        from gpu_sandbox.vendors.cuda import zlib  # Slow to import, and only zlib needs it.

        zlib.configure(Path("src"))
    packages = [Origin(**package) for package in request["packages"]]
    from_folders = [Path(origin) for origin in unpacker.origins.values() if Path(origin).is_file()]
    reply_unpacked(
        [unpacker.part(request["version"], packages, runtime.sealing_edits)],
        [*from_folders, *(file.parent for file in from_folders)],
    )
