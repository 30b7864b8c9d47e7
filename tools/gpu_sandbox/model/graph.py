"""Which file of a sandbox loads which: `DT_NEEDED` from the files, the rest from component data."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gpu_sandbox import elf
from gpu_sandbox.model.inventory import Inventory
from gpu_sandbox.spec.components import host_libraries, matches, stem

# Strongest first: DT_NEEDED, a dlopen that must work, a tool or data file, a dlopen that may fail.
KINDS = ("needed", "dlopen", "uses", "optional")
_GLIBC = re.compile(r"GLIBC_([0-9]{1,4}(?:\.[0-9]{1,4})*)")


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
    plugin: str  # A path, which a sandbox may lack.
    glibc: str  # The oldest that runs every file; empty if none says.

    def inside(self) -> list[Edge]:
        """The edges between files of the sandbox."""
        return [e for edges in self.edges.values() for e in edges if e.found == "sandbox"]

    def host(self) -> list[str]:
        """The libraries that files are linked to and that come from the host."""
        edges = (e for edges in self.edges.values() for e in edges)
        return sorted({e.target for e in edges if e.found == "host"})

    def roots(self) -> list[str]:
        """The fewest files from which all can be reached: the plugin, then what nothing loads."""
        loaded = {edge.target for edge in self.inside()}
        roots: list[str] = []
        reached: set[str] = set()
        for path in sorted(self.edges, key=lambda path: (path != self.plugin, path in loaded)):
            if path not in reached:
                roots.append(path)
                reached |= {path, *self.arrivals(path)}
        return roots

    def arrivals(self, root: str) -> dict[str, Edge]:
        """For each file that `root` leads to, the last edge of a shortest way there."""
        arrivals: dict[str, Edge] = {}
        pending = deque([root])
        while pending:
            for edge in self.edges.get(pending.popleft(), []):
                if edge.found == "sandbox" and edge.target != root and edge.target not in arrivals:
                    arrivals[edge.target] = edge
                    pending.append(edge.target)
        return arrivals


def build(sandbox: Inventory) -> Graph:
    """Read the dynamic section of each library and tool."""
    runtime = sandbox.runtime
    code = [
        path
        for path, entry in sandbox.files.items()
        if entry.role == "tool" or (entry.role == "runtime" and ".so." in path + ".")
    ]
    facts = {p: elf.read(sandbox.directory / p) for p in code if elf.is_elf(sandbox.directory / p)}
    # A compatibility driver in a subfolder stands in for the host's, and only at times.
    libraries = {
        path.rpartition("/")[2]: path
        for path in sorted(facts, key=lambda path: path.rpartition("/")[0] == "lib")
        if not matches(stem(path), runtime.driver)
    }
    used = list(_plugin_uses(sandbox))
    edges = {}
    for path in sorted({*facts, *used}):
        found = [
            *_needed(sandbox, path, facts[path].needed if path in facts else (), libraries),
            *_opened(sandbox, path, libraries),
            *(Edge(path, target, "uses") for target in used if path == runtime.plugin),
        ]
        strongest: dict[str, Edge] = {}
        for edge in sorted(found, key=lambda edge: (KINDS.index(edge.kind), edge.target)):
            if edge.target != path:
                strongest.setdefault(edge.target, edge)
        edges[path] = list(strongest.values())
    # A plugin for a library that the sandbox lacks is optional, and so are its demands.
    lacking = {
        e.source for es in edges.values() for e in es if (e.kind, e.found) == ("needed", "absent")
    }
    return Graph(
        edges, runtime.plugin, _oldest_glibc(facts[path] for path in facts.keys() - lacking)
    )


def _oldest_glibc(files: Iterable[elf.Facts]) -> str:
    names = {name for each in files for needs in each.version_needs.values() for name in needs}
    versions = [
        [int(number) for number in found[1].split(".")]
        for name in names
        # Packed relocations came with 2.36, under a name with no number.
        if (found := _GLIBC.fullmatch(name.replace("ABI_DT_RELR", "2.36")))
    ]
    return ".".join(map(str, max(versions, default=[])))


def _needed(
    sandbox: Inventory, path: str, names: tuple[str, ...], libraries: dict[str, str]
) -> Iterator[Edge]:
    allowed = sandbox.manifest.host_libraries if sandbox.manifest else ()
    driver = sandbox.runtime.driver
    for name in names:
        beside = f"{path.rpartition('/')[0]}/{name}"
        if name in libraries or beside in sandbox.files:
            yield Edge(path, beside if beside in sandbox.files else libraries[name], "needed")
        else:
            host = name in host_libraries() or matches(stem(name), [*driver, *map(stem, allowed)])
            yield Edge(path, name, "needed", "host" if host else "absent")


def _opened(sandbox: Inventory, path: str, libraries: dict[str, str]) -> Iterator[Edge]:
    for component in sandbox.runtime.components.values():
        for kind, table in (("dlopen", component.loads), ("optional", component.optional_loads)):
            for wanted in (w for key in table if matches(stem(path), [key]) for w in table[key]):
                targets = [p for name, p in libraries.items() if matches(stem(name), [wanted])]
                yield from (Edge(path, target, kind) for target in targets)
                if not targets:
                    yield Edge(path, wanted, kind, "absent")


def _plugin_uses(sandbox: Inventory) -> Iterator[str]:
    """The tools and data files that the components which the plugin requires name one by one."""
    runtime = sandbox.runtime
    if plugin := runtime.owner(runtime.plugin):
        for component in runtime.closure([plugin.name]):
            yield from (p for p in component.tools + component.data if p in sandbox.files)


def component_edges(sandbox: Inventory, graph: Graph) -> dict[tuple[str, str], str]:
    """The strongest kind of edge from one component to another."""
    kinds: dict[tuple[str, str], str] = {}
    for edge in sorted(graph.inside(), key=lambda edge: KINDS.index(edge.kind)):
        source, target = (sandbox.files[path].component for path in (edge.source, edge.target))
        if source != target:
            kinds.setdefault((source, target), edge.kind)
    return dict(sorted(kinds.items()))
