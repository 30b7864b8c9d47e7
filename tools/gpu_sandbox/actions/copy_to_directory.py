"""The action of the `copy_to_directory` rule."""

import json
from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.tree.filters import Filters
from gpu_sandbox.tree.place import place_all
from gpu_sandbox.tree.plan import Source, plan


def run(request: Request) -> None:
    """Fill the directory `out`, which Bazel has emptied and discards if this fails."""
    sources = (Source(*row) for row in request["sources"])
    filters = Filters(**request["filters"])
    placements = plan(request["label"], sources, filters, request["allow_overwrites"])
    for file in request.get("placements", ()):
        placements |= json.loads(Path(file).read_bytes())
    for path, linked in place_all(
        placements,
        request["out"],
        link_under=request["link_under"],
        preserve_mtime=request["preserve_mtime"],
    ):
        if request["verbose"]:
            print(f"{'linked' if linked else 'copied'} {placements[path]} to {path}")
