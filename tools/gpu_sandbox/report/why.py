"""Explains why a file is in a sandbox."""

import difflib
import os
from dataclasses import dataclass
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.model.graph import Edge, Graph
from gpu_sandbox.model.sandbox import Sandbox, by_component
from gpu_sandbox.spec.components import OWN_COMPONENT
from gpu_sandbox.spec.names import is_library, stem

_PURPOSES = {
    "runtime": "data that {} reads",
    "tool": "a tool of {}",
    "header": "a header of {}",
    "license": "a licence of {}",
}


@dataclass(frozen=True)
class Reason:
    """`chain` leads from the plugin to the file, or for a data file to its component."""

    path: str
    size: int
    purpose: str
    component: str
    version: str
    features: str  # What the component is needed for.
    required_by: list[str]  # The components that bring this one with them.
    chain: list[Edge]
    loaded_by: list[Edge]


def find(sandbox: Sandbox, name: str) -> list[str]:
    """The files that `name` means: a path, a file name, a library's stem or a component."""
    wanted = os.path.normpath(name)
    folder = Path(os.path.realpath(os.path.dirname(wanted)))
    root = os.path.realpath(sandbox.directory)
    if wanted not in sandbox.files and folder.is_relative_to(root) and os.path.isfile(wanted):
        wanted = str(folder.relative_to(root) / os.path.basename(wanted))
    if wanted in sandbox.files:
        return [wanted]
    if found := [path for path in sandbox.files if path.endswith("/" + wanted)]:
        return found
    stems = {stem(wanted).lower(), f"lib{wanted.lower()}"}
    if found := [p for p in sandbox.files if is_library(p) and stem(p).lower() in stems]:
        return found
    groups = by_component(sandbox.files)
    if wanted in groups:
        return [max(groups[wanted], key=lambda path: groups[wanted][path].size)]
    names = {os.path.basename(path) for path in sandbox.files}
    close = difflib.get_close_matches(os.path.basename(wanted), sorted(names), n=1)
    remedy = f"Did you mean {close[0]}?" if close else "Name a file or a component of it."
    raise GpuSandboxError(name, f"is not in {sandbox.directory}", remedy)


def explain(sandbox: Sandbox, graph: Graph, paths: list[str]) -> list[Reason]:
    """The reason for each of `paths`."""
    runtime = sandbox.runtime
    arrivals = graph.arrivals(graph.entry_point)
    present = sandbox.components.values()
    edges = graph.inside()
    reasons = []
    for path in paths:
        entry = sandbox.files[path]
        known = runtime.components.get(entry.component)
        siblings = (p for p in arrivals if sandbox.files[p].component == entry.component)
        goal = path if path in graph.edges else next(siblings, "")
        chain: list[Edge] = []
        while goal in arrivals:
            chain.insert(0, arrivals[goal])
            goal = chain[0].source
        reasons.append(
            Reason(
                path=path,
                size=entry.size,
                purpose=_purpose(sandbox, graph, path),
                component=entry.component,
                version=sandbox.component(entry.component).version,
                features=known.features if known else "",
                required_by=[each.name for each in present if entry.component in each.requires],
                chain=chain,
                loaded_by=[edge for edge in edges if edge.target == path],
            )
        )
    return reasons


def _purpose(sandbox: Sandbox, graph: Graph, path: str) -> str:
    entry = sandbox.files[path]
    own = {
        sandbox.runtime.plugin: "the PJRT plugin",
        f"lib/{sandbox.runtime.shim}": "the shim, which keeps dlopen inside the sandbox",
        sandbox.runtime.own_paths["loader"]: "the loader, with which a C program opens the sandbox",
    }
    if path in own:
        return own[path]
    owner = "rules_gpu_sandbox" if entry.component == OWN_COMPONENT else entry.component
    if path in sandbox.stand_ins:
        return f"a stand-in for a library of {owner} that traced runs loaded and never called"
    if entry.role == "runtime" and path in graph.edges and is_library(path):
        return f"a library of {owner}"
    return _PURPOSES[entry.role].format(owner)
