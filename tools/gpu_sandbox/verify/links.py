"""Every needed library and every strong import resolves, here or under the host policy."""

import posixpath
from collections.abc import Iterator

from gpu_sandbox.elf import Symbol
from gpu_sandbox.model.sandbox import Finding, Sandbox
from gpu_sandbox.spec.components import host_symbol_pattern
from gpu_sandbox.spec.names import matches
from gpu_sandbox.verify.portability import rpath_folders

_NAMES_SHOWN = 8
_MISMATCH_REMEDY = "Use builds that belong together."


def check(sandbox: Sandbox) -> Iterator[Finding]:
    imports = _Imports(sandbox)
    for path in sandbox.binaries:
        yield from _needed_libraries(sandbox, path)
        yield from _needed_versions(sandbox, path)
        yield from imports.check(path)


def first_few(names: list[str], separator: str = ", ") -> str:
    """The names, or as many as a message has room for."""
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return separator.join(names[:_NAMES_SHOWN]) + more


def _needed_libraries(sandbox: Sandbox, path: str) -> Iterator[Finding]:
    for name in sandbox.missing_libraries(path):
        remedy = "Add it, or allow it as a host library."
        if owner := sandbox.runtime.owner(name):
            remedy = f"Add the component {owner.name}, in a version that has it."
        yield Finding("missing-library", path, f"needs {name}, which is not here. {remedy}")

    # The shim opens what a library needs, but these files are loaded before any shim.
    facts, component = sandbox.binaries[path].facts, sandbox.component_of(path)
    is_program = facts.interpreter and not facts.soname
    if is_program or (component and path in component.sealed_by_edits):
        for found in filter(None, (sandbox.find(name, path) for name in facts.needed)):
            if posixpath.dirname(found) not in rpath_folders(path, facts).values():
                relative = posixpath.relpath(f"/{found}/..", f"/{path}/..")
                rpath = "$ORIGIN" if relative == "." else f"$ORIGIN/{relative}"
                message = f"needs {found}, which its rpath does not reach. Set it to {rpath}."
                yield Finding("unreachable", path, message)


def _needed_versions(sandbox: Sandbox, path: str) -> Iterator[Finding]:
    for name, versions in sandbox.binaries[path].facts.version_needs.items():
        found = sandbox.find(name, path)
        if found in sandbox.binaries:
            defined = sandbox.binaries[found].facts.version_definitions
            if missing := first_few([version for version in versions if version not in defined]):
                message = f"needs the version {missing} of {found}, which does not define it."
                yield Finding("missing-version", path, f"{message} {_MISMATCH_REMEDY}")
        elif "GLIBC_PRIVATE" in versions:
            message = f"uses GLIBC_PRIVATE of {name}, so it runs on one glibc only. Rebuild it."
            yield Finding("missing-version", path, message)


class _Imports:
    """Resolves symbols. A set of binaries is an integer with a bit for each.

    That makes "does anything that loads with this file define the symbol?" one operation, however
    long a chain of libraries is.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.bit = {path: 1 << number for number, path in enumerate(sandbox.binaries)}
        self.needs: dict[str, list[str]] = {path: [] for path in sandbox.binaries}
        self.links_to_driver = self.links_to_unknown = 0
        for path, binary in sandbox.binaries.items():
            for name in binary.facts.needed:
                if (found := sandbox.find(name, path)) in sandbox.binaries:
                    self.needs[path].append(found)
                elif sandbox.is_driver(name):
                    self.links_to_driver |= self.bit[path]
                elif sandbox.is_allowed(name) or not sandbox.is_host(name):
                    self.links_to_unknown |= self.bit[path]
        self.loaded_with = self._loaded_together()

        imports = [s for each in sandbox.binaries.values() for s in each.symbols if not s.defined]
        self.host_files = {n for n in {s.version_file for s in imports} if n and sandbox.is_host(n)}
        self.host_symbols = {s.name for s in imports if s.version_file in self.host_files}
        self.host_pattern = host_symbol_pattern()
        # Each imported name, to its versions and the binaries that define each.
        self.definers: dict[str, dict[str | None, int]] = {s.name: {} for s in imports}
        for path, binary in sandbox.binaries.items():
            for symbol in binary.symbols:
                if symbol.defined and (versions := self.definers.get(symbol.name)) is not None:
                    versions[symbol.version] = versions.get(symbol.version, 0) | self.bit[path]

    def _loaded_together(self) -> dict[str, int]:
        """For each binary, itself and all that it needs, directly or not."""
        leaves_first: list[str] = []
        seen: set[str] = set()
        pending = [(path, False) for path in self.needs]
        while pending:
            path, is_finished = pending.pop()
            if is_finished:
                leaves_first.append(path)
            elif path not in seen:
                seen.add(path)
                pending += [(path, True), *((needed, False) for needed in self.needs[path])]
        together, before = dict(self.bit), None
        while together != before:  # Only a cycle takes more than one round.
            before = dict(together)
            for path in leaves_first:
                for needed in self.needs[path]:
                    together[path] |= together[needed]
        return together

    def check(self, path: str) -> Iterator[Finding]:
        sandbox, scope = self.sandbox, self.loaded_with[path]
        missing: dict[str | None, list[str]] = {}  # By the library that should define them.
        for symbol in sandbox.binaries[path].symbols:
            if symbol.defined or symbol.weak or self._is_defined(symbol, scope):
                continue
            if not symbol.version_file:
                if not self._may_come_from_outside(symbol.name, scope):
                    missing.setdefault(None, []).append(symbol.name)
            elif (found := sandbox.find(symbol.version_file, path)) in sandbox.binaries:
                missing.setdefault(found, []).append(f"{symbol.name}@{symbol.version}")
        for library, names in missing.items():
            others = library or first_few(self.needs[path], " or ")
            cause = f"{others} does not define" if others else "no library that it needs defines"
            message = f"imports {first_few(names)}, which {cause}. {_MISMATCH_REMEDY}"
            yield Finding("missing-symbol", path, message)

    def _is_defined(self, symbol: Symbol, scope: int) -> bool:
        """An import or a definition with no version goes with any version of the other."""
        return symbol.version_file in self.host_files or any(
            definers & scope
            for version, definers in self.definers[symbol.name].items()
            if symbol.version is None or version in (None, symbol.version)
        )

    def _may_come_from_outside(self, name: str, scope: int) -> bool:
        """Nothing can be known of a library that is missing, or that the maker allows."""
        return bool(
            scope & self.links_to_unknown
            or name in self.host_symbols
            or self.host_pattern.fullmatch(name)
            or (scope & self.links_to_driver and matches(name, self.sandbox.runtime.driver_symbols))
        )
