"""Every needed library and every strong import resolves, here or under the host policy."""

import functools
import posixpath
import re
from collections.abc import Iterator

from gpu_sandbox.base.resources import load_data
from gpu_sandbox.elf import Symbol
from gpu_sandbox.model.contents import Finding, Sandbox
from gpu_sandbox.spec.components import matches
from gpu_sandbox.verify.loading import rpath_entries

_SHOWN = 8


def check(sandbox: Sandbox) -> Iterator[Finding]:
    links = _Links(sandbox)
    for path in sandbox.binaries:
        yield from links.check_needed(path)
        yield from links.check_versions(path)
        yield from links.check_imports(path)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more


class _Links:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.exports = functools.cache(self._exports)
        self.host_pattern = re.compile("|".join(load_data("common/policy.bzl")["HOST_SYMBOLS"]))
        self.host_symbols = {
            symbol.name
            for binary in sandbox.binaries.values()
            for symbol in binary.symbols
            if symbol.version_file and sandbox.is_host(symbol.version_file)
        }

    def _is_hosts(self, name: str) -> bool:
        return name in self.host_symbols or bool(self.host_pattern.fullmatch(name))

    def _exports(self, path: str) -> set[tuple[str, str | None]]:
        """What an import may ask of a file. One with no version takes any of that name."""
        defined = [symbol for symbol in self.sandbox.binaries[path].symbols if symbol.defined]
        return {(s.name, s.version) for s in defined} | {(s.name, "*") for s in defined}

    def _scope(self, path: str) -> tuple[list[str], set[str]]:
        """The bundled files that load with `path`, and the names that do not resolve to one."""
        scope, others = [path], set()
        for user in scope:
            for name in self.sandbox.binaries[user].facts.needed:
                found = self.sandbox.find(name, user)
                if found not in self.sandbox.binaries:
                    others.add(name)
                elif found not in scope:
                    scope.append(found)
        return scope, others

    def check_needed(self, path: str) -> Iterator[Finding]:
        sandbox = self.sandbox
        facts = sandbox.binaries[path].facts
        for name in facts.needed:
            found = sandbox.find(name, path)
            if not found and not sandbox.is_host(name):
                owner = sandbox.runtime.owner(name)
                remedy = "Add it, or allow it as a host library."
                if owner:
                    remedy = f"Add the component {owner.name}, in a version that has it."
                yield Finding("missing-library", path, f"needs {name}, which is not here. {remedy}")
            # The shim opens what a library needs, but nothing can do so for these.
            elif found and (
                (facts.interpreter and not facts.soname) or path == sandbox.runtime.plugin
            ):
                here = posixpath.dirname(path) or "."
                folders = [re.sub(r"^\$(ORIGIN|{ORIGIN})", here, e) for e in rpath_entries(facts)]
                if posixpath.dirname(found) not in map(posixpath.normpath, folders):
                    wanted = posixpath.relpath(posixpath.dirname(found), here)
                    rpath = (
                        posixpath.normpath(f"$ORIGIN/{wanted}")
                        if wanted == "."
                        else f"$ORIGIN/{wanted}"
                    )
                    message = f"needs {found}, which its rpath does not reach. Set it to {rpath}."
                    yield Finding("unreachable", path, message)

    def check_versions(self, path: str) -> Iterator[Finding]:
        for name, versions in self.sandbox.binaries[path].facts.version_needs.items():
            found = self.sandbox.find(name, path)
            if found in self.sandbox.binaries:
                defined = self.sandbox.binaries[found].facts.version_definitions
                if missing := [version for version in versions if version not in defined]:
                    yield Finding(
                        "missing-version",
                        path,
                        f"needs the version {_some(missing)} of {found}, which does not define it."
                        " Use builds that belong together.",
                    )
            elif "GLIBC_PRIVATE" in versions:
                message = f"uses GLIBC_PRIVATE of {name}, so it runs on one glibc only. Rebuild it."
                yield Finding("missing-version", path, message)

    def check_imports(self, path: str) -> Iterator[Finding]:
        sandbox = self.sandbox
        scope, others = self._scope(path)
        # Of a library that is missing or that the maker allows, nothing can be known.
        unknown = any(sandbox.is_allowed(name) or not sandbox.is_host(name) for name in others)
        has_driver = any(sandbox.is_driver(name) for name in others)
        patterns = sandbox.runtime.driver_symbols if has_driver else ()

        missing: dict[str, list[str]] = {}
        for symbol in sandbox.binaries[path].symbols:
            if symbol.defined or symbol.weak or self._is_defined(symbol, scope):
                continue
            if symbol.version_file:
                if (found := sandbox.find(symbol.version_file, path)) in sandbox.binaries:
                    missing.setdefault(found or "", []).append(f"{symbol.name}@{symbol.version}")
            elif not (unknown or self._is_hosts(symbol.name) or matches(symbol.name, patterns)):
                missing.setdefault(" or ".join(scope[1:]), []).append(symbol.name)
        for providers, names in missing.items():
            cause = (
                f"{providers} does not define" if providers else "no library that it needs defines"
            )
            message = f"imports {_some(names)}, which {cause}. Use builds that belong together."
            yield Finding("missing-symbol", path, message)

    def _is_defined(self, symbol: Symbol, scope: list[str]) -> bool:
        if symbol.version_file and self.sandbox.is_host(symbol.version_file):
            return True
        wanted = {(symbol.name, symbol.version or "*"), (symbol.name, None)}
        return any(not wanted.isdisjoint(self.exports(path)) for path in scope)
