"""Which file of a sandbox loads which: `DT_NEEDED` from the files, the rest from component data."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.spec.names import matches, stem

# Strongest first: DT_NEEDED, a dlopen that must work, a tool or data file, a dlopen that may fail.
KINDS = ("needed", "dlopen", "uses", "optional")


@dataclass(frozen=True)
class Edge:
    """`source` is a path. `target` is one too if `found` is `sandbox`, and otherwise a name."""

    source: str
    target: str
    kind: str
    found: str = "sandbox"  # Or `host`, or `absent`.


@dataclass(frozen=True)
class Graph:
    """`edges` has each library, tool and named data file, with what it loads."""

    edges: dict[str, list[Edge]]
    entry_point: str  # The path that programs open first, which a sandbox may lack.

    def inside(self) -> list[Edge]:
        """The edges between files of the sandbox."""
        return [e for edges in self.edges.values() for e in edges if e.found == "sandbox"]

    def host(self) -> list[str]:
        """The libraries that files are linked to and that come from the host."""
        edges = (e for edges in self.edges.values() for e in edges)
        return sorted({e.target for e in edges if e.found == "host"})

    def roots(self) -> list[str]:
        """The fewest files from which all can be reached: the entry point comes first."""
        loaded = {edge.target for edge in self.inside()}
        roots: list[str] = []
        reached: set[str] = set()
        for path in sorted(self.edges, key=lambda p: (p != self.entry_point, p in loaded)):
            if path not in reached:
                roots.append(path)
                reached |= {path, *self.arrivals(path)}
        return roots

    def arrivals(self, root: str, kinds: Sequence[str] = KINDS) -> dict[str, Edge]:
        """For each file that `root` leads to by `kinds`, the last edge of a shortest way there."""
        arrivals: dict[str, Edge] = {}
        pending = deque([root])
        while pending:
            for edge in self.edges.get(pending.popleft(), []):
                is_new = edge.target != root and edge.target not in arrivals
                if is_new and edge.found == "sandbox" and edge.kind in kinds:
                    arrivals[edge.target] = edge
                    pending.append(edge.target)
        return arrivals


def build(sandbox: Sandbox) -> Graph:
    """The edges from each library and program."""
    edges: dict[str, list[Edge]] = {}
    for path in sandbox.binaries:
        found = [*_needed_edges(sandbox, path), *_declared(sandbox, path)]
        strongest: dict[str, Edge] = {}
        for edge in sorted(found, key=lambda edge: (KINDS.index(edge.kind), edge.target)):
            if edge.target != path:
                strongest.setdefault(edge.target, edge)
            if edge.kind == "uses":
                edges.setdefault(edge.target, [])
        edges[path] = list(strongest.values())
    return Graph(dict(sorted(edges.items())), sandbox.runtime.plugin)


def _needed_edges(sandbox: Sandbox, path: str) -> Iterator[Edge]:
    for name in sandbox.binaries[path].facts.needed:
        if found := sandbox.find(name, path):
            yield Edge(path, found, "needed")
        else:
            yield Edge(path, name, "needed", "host" if sandbox.is_host(name) else "absent")


def _declared(sandbox: Sandbox, path: str) -> Iterator[Edge]:
    component = sandbox.component_of(path)
    if not component or path in sandbox.stand_ins:
        return
    for kind, table in (("dlopen", component.loads), ("optional", component.optional_loads)):
        for wanted in entries_for(path, table):
            targets = [p for name, p in sandbox.libraries.items() if matches(name, [wanted])]
            yield from (Edge(path, target, kind) for target in targets)
            if not targets:
                yield Edge(path, wanted, kind, "absent")
    for used in entries_for(path, component.uses):
        if used in sandbox.files:
            yield Edge(path, used, "uses")


def entries_for(path: str, table: Mapping[str, Sequence[str]]) -> list[str]:
    """What one of a component's tables, such as `loads`, lists for the file `path`."""
    return [
        entry for key, entries in table.items() if matches(stem(path), [key]) for entry in entries
    ]


def component_edges(sandbox: Sandbox, graph: Graph) -> dict[tuple[str, str], str]:
    """The strongest kind of edge from one component to another."""
    kinds: dict[tuple[str, str], str] = {}
    for edge in sorted(graph.inside(), key=lambda edge: KINDS.index(edge.kind)):
        source, target = (sandbox.files[path].component for path in (edge.source, edge.target))
        if source != target:
            kinds.setdefault((source, target), edge.kind)
    return dict(sorted(kinds.items()))
