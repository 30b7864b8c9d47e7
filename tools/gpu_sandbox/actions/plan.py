"""Plans a sandbox from the components that Bazel has fetched, edited and compiled."""

import dataclasses
import json
from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.assembly.plan import Part, PartFile, extra_part, plan
from gpu_sandbox.base.records import convert
from gpu_sandbox.spec.choice import Choice, Offer, resolve
from gpu_sandbox.spec.components import OWN_COMPONENT, load_runtime
from gpu_sandbox.vendors.interface import supply


def _part(request: Request) -> Part:
    """The hashes that were taken while unpacking are not taken again."""
    index = request["index"] and convert(Part, json.loads(Path(request["index"]).read_bytes()))
    part: Part = index or Part(request["name"], {})
    files = {}
    for path, given in request["files"].items():
        unpacked = part.files.get(path, PartFile("", given["role"]))
        sha256 = unpacked.sha256 if given["is_as_unpacked"] else ""
        edits = given["edits"] or unpacked.edits
        files[path] = PartFile(given["source"], unpacked.role, sha256, edits)
    return dataclasses.replace(part, files=files)


def run(request: Request) -> None:
    runtime = load_runtime(request["runtime"]).with_declared(request["declared"], "MODULE.bazel")
    spec = resolve(runtime, convert(Offer, request["offer"]), convert(Choice, request["choice"]))
    # Where a select() decides about headers, Bazel fetches components that may go unused.
    held = {OWN_COMPONENT, *(component.manifest_name for component in spec.components)}
    parts = [_part(each) for each in request["parts"] if each["name"] in held]
    extra = [(e["path"], PartFile(e["source"], "", edits=e["edits"])) for e in request["extra"]]
    generated = Path(request["generated"])
    adapted = supply(runtime.name).adapt(spec, [*parts, extra_part(extra)], generated)
    Path(request["placements"]).write_text(json.dumps(plan(spec, adapted, generated)))
