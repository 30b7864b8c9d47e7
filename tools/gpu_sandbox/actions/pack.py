"""The action of the `sandbox_layers` rule."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.ship import pack


def run(request: Request) -> None:
    """Write each of `outputs`, a path by layer name. A layer with no files is an empty tar."""
    sandbox = Sandbox(Path(request["directory"]))
    plan = pack.plan(sandbox, request["roles"], request["split"], request["max_size"])
    layers = {layer.name: layer for layer in plan}
    if undeclared := sorted(layers.keys() - request["outputs"].keys()):
        cause = f"has the component {undeclared[0]}, which its rule did not declare"
        raise GpuSandboxError(sandbox.directory, cause, 'Pack it with split = "none".')
    for name, output in request["outputs"].items():
        layer = layers.get(name, pack.Layer(name, {}))
        with open(output, "wb") as stream:
            pack.write(sandbox.directory, layer, stream, request["prefix"], request["compression"])
