"""The files that must be there are, and they match the manifest."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.model import manifest
from gpu_sandbox.model.contents import Finding, Sandbox
from gpu_sandbox.spec.components import Component

_REBUILD = "Build or copy the sandbox again."


def check(sandbox: Sandbox) -> Iterator[Finding]:
    yield from sandbox.unreadable
    yield from _required(sandbox)
    yield from _sealed(sandbox)
    if sandbox.manifest:
        yield from _listed(sandbox, sandbox.manifest)


def required_components(sandbox: Sandbox) -> list[Component]:
    """Those that are here, and those without which the plugin cannot run."""
    runtime = sandbox.runtime
    plugins = [each.name for each in runtime.components.values() if each.plugin and each.default]
    return list(
        ({each.name: each for each in runtime.closure(plugins)} | sandbox.components).values()
    )


def _required(sandbox: Sandbox) -> Iterator[Finding]:
    has_tools = sandbox.manifest.has_tools if sandbox.manifest else True
    listed = sandbox.manifest.files if sandbox.manifest else {}
    wanted = {f"lib/{sandbox.runtime.shim}": "the shim"}
    for component in required_components(sandbox):
        paths = [*component.data, *(component.tools if has_tools else ())]
        paths += [sandbox.runtime.plugin] if component.plugin else []
        wanted |= dict.fromkeys(paths, component.name)
    for path, owner in wanted.items():
        if path not in sandbox.files:
            if path not in listed:  # Else the manifest's check reports it.
                yield Finding("missing-file", path, f"is missing. Add it from {owner}.")
        elif not sandbox.files[path].st_size:
            yield Finding("missing-file", path, f"is empty. Take it again from {owner}.")
    for path, binary in sandbox.binaries.items():
        is_tool = "bin" in path.split("/")[:-1] and binary.facts.kind != "shared"
        if is_tool and not sandbox.files[path].st_mode & 0o111:
            yield Finding("not-executable", path, "is not executable. Run chmod +x on it.")


def _sealed(sandbox: Sandbox) -> Iterator[Finding]:
    runtime = sandbox.runtime
    plugin = sandbox.binaries.get(runtime.plugin)
    if plugin and any(s.name == "dlopen" and not s.defined for s in plugin.symbols):
        yield Finding(
            "unsealed",
            runtime.plugin,
            f"calls dlopen itself. Rename that to {runtime.entry}, and add {runtime.shim}.",
        )
    elif plugin and plugin.facts.runpath is not None:
        message = "has DT_RUNPATH, which LD_LIBRARY_PATH beats. Write its rpath as DT_RPATH."
        yield Finding("unsealed", runtime.plugin, message)


def _listed(sandbox: Sandbox, listing: manifest.Manifest) -> Iterator[Finding]:
    for path, entry in listing.files.items():
        if path not in sandbox.files:
            yield Finding("manifest", path, f"is in the manifest, and missing. {_REBUILD}")
        elif (size := sandbox.files[path].st_size) != entry.size:
            message = f"has {size} bytes, and the manifest says {entry.size}. {_REBUILD}"
            yield Finding("manifest", path, message)
    for path in sandbox.files.keys() - listing.files.keys() - {manifest.NAME}:
        yield Finding(
            "manifest", path, "is not in the manifest. Remove it, or add it in the build."
        )


def check_hashes(sandbox: Sandbox) -> Iterator[Finding]:
    """Every file of the right size has the manifest's SHA-256."""
    entries = manifest.read(sandbox.directory).files
    paths = [
        p
        for p, status in sandbox.files.items()
        if p in entries and status.st_size == entries[p].size
    ]
    with ThreadPoolExecutor() as pool:
        hashes = pool.map(sha256_of, (sandbox.directory / path for path in paths))
        for path, sha256 in zip(paths, hashes, strict=True):
            if sha256 != entries[path].sha256:
                message = f"has the SHA-256 {sha256}, not the manifest's. {_REBUILD}"
                yield Finding("manifest", path, message)
