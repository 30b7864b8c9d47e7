"""What the files open at run time is present, or is declared to come from the host."""

import mmap
import re
from collections.abc import Iterator
from pathlib import Path

from gpu_sandbox.elf.sections import sections
from gpu_sandbox.model.contents import Finding, Sandbox
from gpu_sandbox.spec.components import Component, host_libraries, matches, stem

_LONGEST_NAME = 100
_SUFFIX = re.compile(rb"\.so(?![\w-])(?!\.[A-Za-z])")
_STEM = re.compile(rb"(?:^|[^\w+.%-])(lib[A-Za-z][\w+-]*(?:\.[a-z]+)?)$")
# What NVIDIA's and AMD's link-time stubs print when they are called.
_STUB = b"using the stub version of"
_STUB_BYTES = 4 << 20


def check(sandbox: Sandbox) -> Iterator[Finding]:
    for path in sandbox.binaries:
        if component := sandbox.component_of(path):
            yield from _declared(sandbox, component, path)
            yield from _scanned(sandbox, component, path)
        if (
            sandbox.files[path].st_size < _STUB_BYTES
            and _STUB in (sandbox.directory / path).read_bytes()
        ):
            yield Finding("driver-stub", path, "is a stub for linking. Use the real library.")


def _declared(sandbox: Sandbox, component: Component, path: str) -> Iterator[Finding]:
    for name in component.loads.get(stem(path), ()):
        if name not in sandbox.stems:
            owner = sandbox.runtime.owner(name) or component
            message = f"opens {name}.so at run time, which is not here. Add it from {owner.name}."
            yield Finding("missing-load", path, message)


def _scanned(sandbox: Sandbox, component: Component, path: str) -> Iterator[Finding]:
    """Names in a vendor's file that no data accounts for: an upgrade may have added a load."""
    if sandbox.manifest:
        entry = sandbox.manifest.files.get(path)
        origins = sandbox.manifest.components[entry.component].packages if entry else ()
        if not origins or (component.plugin and not origins[0].file.endswith(".whl")):
            return  # Somebody's own build, of which the component data knows nothing.
    known = [*component.host_loads, *map(stem, host_libraries())]
    for loads in (component.loads, component.optional_loads):
        known += loads.get(stem(path), ())
    known += map(stem, sandbox.binaries[path].facts.needed)
    for name in sorted(mentions(sandbox.directory / path)):
        if name not in sandbox.stems and not matches(name, known) and not sandbox.is_host(name):
            owner = sandbox.runtime.owner(name)
            remedy = f"Add it from {owner.name}" if owner else "Add it"
            yield Finding(
                "undeclared-load",
                path,
                f"names {name}.so, which is neither here nor declared, and may open it."
                f" {remedy}, or allow it as a host library.",
            )


def mentions(path: Path) -> set[str]:
    """The stems of the library names among a file's constant strings."""
    found = set()
    spans = [span for name, span in sections(path).items() if name.startswith(".rodata")]
    with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        for start, size in spans:
            for suffix in _SUFFIX.finditer(data, start, start + size):
                before = data[max(start, suffix.start() - _LONGEST_NAME) : suffix.start()]
                if name := _STEM.search(before):
                    found.add(name[1].decode())
    return found
