"""Writes each component's data to a directory of its own, with only the wanted GPUs' kernels."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.base.text import json_bytes
from gpu_sandbox.tree.place import place_file
from gpu_sandbox.tree.walk import walk
from gpu_sandbox.vendors.rocm import kernels, prune, targets


def _expand(files: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    for path, source in files.items():
        if os.path.isdir(source):
            yield from ((f"{path}/{name}", Path(source, name)) for name in walk(source))
        else:
            yield path, Path(source)


def run(request: Request) -> None:
    gpus = targets.parse_list(request["gpu_targets"])
    parts = [(part, dict(_expand(part["files"]))) for part in request["parts"]]
    # One plan for all, since a GPU that one library lacks is no error while another has it.
    everything = {path: source for _, files in parts for path, source in files.items()}
    plan = kernels.plan(everything, gpus, request["label"])
    edits = prune.edits_made(plan, {}, gpus)
    for part, files in parts:
        for path in files.keys() - plan.dropped:
            target = Path(part["directory"], path)
            target.parent.mkdir(parents=True, exist_ok=True)
            if path in plan.rewritten:
                prune.write_file(files[path], target, plan.rewritten[path])
            else:
                place_file(files[path], target)
        index = json.loads(Path(part["index"]).read_bytes()) if part["index"] else {}
        made = part["edits"] | edits
        index["edits"] = {path: made[path] for path in files if path in made}
        Path(part["new_index"]).write_bytes(json_bytes(index))
    notes = "".join(f"note: {note}\n" for note in plan.notes)
    Path(request["notes"]).write_text(notes, errors="surrogateescape")
    print(notes, end="", file=sys.stderr)
