"""The action of the `sandbox_sbom` rule."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.ship import sbom


def run(request: Request) -> None:
    """Write the bill. Bazel already knows that no file has changed since it was assembled."""
    directory = Path(request["directory"])
    document = sbom.document(directory, request["name"], request["version"], rehash=False)
    Path(request["out"]).write_bytes(document)
