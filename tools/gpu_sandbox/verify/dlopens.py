"""What the files open at run time is present, or is declared to come from the host."""

from collections.abc import Iterator

from gpu_sandbox.elf.constant_strings import library_names_in
from gpu_sandbox.model.graph import entries_for
from gpu_sandbox.model.sandbox import Finding, Sandbox
from gpu_sandbox.spec.components import Component, host_libraries
from gpu_sandbox.spec.names import major_version, matches, stem

# What NVIDIA's and AMD's link-time stubs print when they are called.
_STUB = b"using the stub version of"
_LARGEST_STUB = 4 << 20


def check(sandbox: Sandbox) -> Iterator[Finding]:
    accounted_for = {*sandbox.libraries, *map(stem, [*sandbox.trimmed, *host_libraries()])}
    for path, binary in sandbox.binaries.items():
        if (component := sandbox.component_of(path)) and path not in sandbox.stand_ins:
            yield from _declared_loads(sandbox, component, path, accounted_for)
            if _is_published_build(sandbox, component):
                yield from _names_in_file(sandbox, component, path, accounted_for)
        if sandbox.files[path].size < _LARGEST_STUB and _STUB in binary.file.read_bytes():
            yield Finding("driver-stub", path, "is a stub for linking. Use the real library.")


def _declared_loads(
    sandbox: Sandbox, component: Component, path: str, accounted_for: set[str]
) -> Iterator[Finding]:
    for name in entries_for(path, component.loads):
        if name not in accounted_for and not any(matches(each, [name]) for each in accounted_for):
            owner = sandbox.runtime.owner(name) or component
            message = f"opens {name}.so at run time, which is not here. Add it from {owner.name}."
            yield Finding("missing-load", path, message)


def _is_published_build(sandbox: Sandbox, component: Component) -> bool:
    """False for somebody's own build, of which the component data knows nothing."""
    entry = sandbox.component(component.name)
    packages = entry.packages
    if not entry.version:  # Nothing is known of where it is from.
        return True
    # A library that others publish under several names is only known from its own wheel.
    return bool(packages) and (not component.renamed or packages[0].is_wheel)


def _names_in_file(
    sandbox: Sandbox, component: Component, path: str, accounted_for: set[str]
) -> Iterator[Finding]:
    """Library names that the data does not explain: an upgrade may have added a load."""
    required = entries_for(path, component.loads)
    declared = [*required, *entries_for(path, component.optional_loads), *component.host_loads]
    declared += map(stem, sandbox.binaries[path].facts.needed)
    for name, majors in sorted(library_names_in(sandbox.binaries[path].file).items()):
        bundled = sandbox.libraries.get(name, "")
        if name in required and major_version(bundled) and majors - {""}:
            held = {major_version(each) for each in sandbox.files if stem(each) == name}
            if not majors & {"", *held}:
                message = f"opens {name}.so.{max(majors)}, but the sandbox has {bundled}."
                yield Finding("mixed-versions", path, f"{message} Use builds that belong together.")
        elif name not in accounted_for and not (matches(name, declared) or sandbox.is_host(name)):
            owner = sandbox.runtime.owner(name)
            remedy = f"Add it from {owner.name}" if owner else "Add it"
            yield Finding(
                "undeclared-load",
                path,
                f"names {name}.so, which is neither here nor declared, and may open it."
                f" {remedy}, or allow it as a host library.",
            )
