"""Decides which libraries a stand-in may replace, and what it says."""

from collections.abc import Collection

from gpu_sandbox.elf import stand_in
from gpu_sandbox.model.graph import Graph
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.spec.components import host_symbol_pattern, load_runtime
from gpu_sandbox.spec.names import is_bundled_library

_TRACE_AGAIN = (
    "Trace this job in the full sandbox with `gpu-sandbox run --trace FILE SANDBOX -- COMMAND`,"
    " and trim again."
)


def choose(sandbox: Sandbox, loads: Graph, uncalled: set[str], used: Collection[str]) -> set[str]:
    """Those of the `uncalled` libraries that have no effect just by being loaded.

    A stand-in runs no constructor, and that is how a library's own plug-ins register with it, as
    cuDNN's engines do.
    """
    chosen = {path for path in uncalled if _is_replaceable(sandbox, path)}
    whole = {*used, *uncalled} - chosen
    # A plug-in links to the library that it extends, or is opened by it.
    plug_ins = [
        (edge.source, edge.target) if edge.kind == "needed" else (edge.target, edge.source)
        for edge in loads.inside()
        if sandbox.files[edge.source].component == sandbox.files[edge.target].component
    ]
    while more := {plug_in for plug_in, host in plug_ins if host in whole} & chosen:
        chosen, whole = chosen - more, whole | more
    return chosen


def _is_replaceable(sandbox: Sandbox, path: str) -> bool:
    """Nothing is known of what the constructors of a user's own component do."""
    component, binary = sandbox.component_of(path), sandbox.binaries.get(path)
    return bool(
        component
        and binary
        and component.name in load_runtime(sandbox.runtime.name).components
        and path not in component.sealed_by_edits
        and is_bundled_library(path)
        and sandbox.runtime.is_sealed(path)
        and binary.facts.machine in stand_in.MACHINES
    )


def build(sandbox: Sandbox, path: str) -> bytes:
    """The stand-in for the library `path`."""
    library, is_of_host = path.removeprefix("lib/"), host_symbol_pattern().fullmatch

    def message(symbol: str, is_variable: bool) -> str | None:
        if is_of_host(symbol):  # A stray copy of a function of C++'s, which others may bind to.
            return None
        what = f"the variable {symbol} was used" if is_variable else f"{symbol} was called"
        return f"gpu-sandbox: {what}, but {library} was trimmed to a stand-in. {_TRACE_AGAIN}\n"

    return stand_in.build(sandbox.directory / path, message)
