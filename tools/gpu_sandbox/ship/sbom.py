"""A sandbox's bill of materials, in CycloneDX 1.6."""

import hashlib
import json
import os
import uuid
from pathlib import Path

from gpu_sandbox import __version__
from gpu_sandbox.base.errors import warn
from gpu_sandbox.base.text import json_bytes
from gpu_sandbox.model import graph
from gpu_sandbox.model.manifest import FileEntry, Manifest, Origin
from gpu_sandbox.model.sandbox import Sandbox, by_component
from gpu_sandbox.ship import identity
from gpu_sandbox.ship.identity import Json
from gpu_sandbox.spec.components import OWN_COMPONENT


def document(directory: Path, name: str = "", version: str = "", *, rehash: bool = True) -> bytes:
    """The bill for the sandbox in `directory`, under a `name` and `version` of the caller's.

    It has no date and its serial number comes from its contents, so it is reproducible.
    """
    sandbox = Sandbox(directory, hashed=True)
    listed = sandbox.manifest
    sandbox.check_manifest(hashes=rehash)
    contents = _Contents(listed)
    for source, target in graph.component_edges(sandbox, graph.build(sandbox)):
        contents.add_edge(contents.refs[source], contents.refs[target])
    contents.add_debian()
    bill = {
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": {
                "type": "platform",
                "bom-ref": "sandbox",
                "name": name or f"{listed.runtime}-sandbox",
                "version": version or listed.runtime_version,
                "properties": _properties(architecture=listed.architecture),
            },
            "tools": {
                "components": [
                    {"type": "application", "name": "gpu-sandbox", "version": __version__}
                ]
            },
        },
        "components": [*contents.entries.values()],
        "dependencies": [
            {"ref": "sandbox", "dependsOn": [*contents.entries]},
            *({"ref": ref, "dependsOn": sorted(contents.uses[ref])} for ref in contents.entries),
        ],
    }
    serial = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(bill, sort_keys=True))
    return json_bytes({**bill, "serialNumber": serial.urn})


class _Contents:
    """One entry for each package, since scanners go by its name and version and read no deeper.

    A component's files are nested in its first package. One with no package is an entry itself, and
    the files of one that has only stand-ins left are ours.
    """

    def __init__(self, listed: Manifest) -> None:
        self._listed = listed
        self.entries: dict[str, Json] = {}
        self.uses: dict[str, set[str]] = {}
        self.refs: dict[str, str] = {}  # The entry that has each component's files.
        self._packages: dict[str, Origin] = {}
        files = by_component(listed.files)
        replaced = [*filter(listed.has_only_stand_ins, listed.components)]
        for name in replaced:
            files[OWN_COMPONENT] = files.get(OWN_COMPONENT, {}) | files.pop(name)
        for name in sorted({*listed.components, *files}.difference(replaced)):
            self._add_component(name, files.get(name, {}))
        self.refs |= dict.fromkeys(replaced, f"component:{OWN_COMPONENT}")

    def add_edge(self, source: str, target: str) -> None:
        self.uses[source] |= {target} - {source}

    def add_debian(self) -> None:
        """Scanners look a Debian package up in the advisories of the bill's operating system."""
        debs = {ref: each for ref, each in self._packages.items() if each.file.endswith(".deb")}
        for ref, package in debs.items():
            if release := identity.debian_release(package):
                system = {"type": "operating-system", "name": "debian", "version": release}
                self._add(f"debian:{release}", system)
                self.add_edge(f"debian:{release}", ref)
        if unknown := sorted(each.name for each in debs.values() if not each.debian_suite):
            warn(
                f"The manifest names no distribution for {', '.join(unknown)}, so scanners may find"
                " no advisory. If they are Debian's, build the sandbox again from a lock."
            )

    def _add(self, ref: str, fields: Json) -> Json:
        self.uses.setdefault(ref, set())
        return self.entries.setdefault(ref, {"type": "library", "bom-ref": ref} | fields)

    def _add_component(self, name: str, files: dict[str, FileEntry]) -> None:
        component = self._listed.components.get(name)
        packages = component.packages if component else ()
        license = component.license if component else ""
        is_known = license not in ("", "NOASSERTION")
        licenses = [{"expression": license} if is_known else {"license": {"name": "NOASSERTION"}}]
        refs = [self._add_package(each, name, licenses) for each in packages]
        if not refs:
            listing = b"".join(os.fsencode(f"{e.sha256}  {path}\n") for path, e in files.items())
            refs.append(f"component:{name}")
            fields = {
                "name": name,
                "version": (component and component.version) or "unknown",
                "licenses": licenses,
                "hashes": _hashes(hashlib.sha256(listing).hexdigest()),
                "properties": _properties(hash_of="the output of sha256sum for its files"),
            }
            self._add(refs[0], fields)
        self.refs[name] = refs[0]
        nested = self.entries[refs[0]].setdefault("components", [])
        nested += [_file(path, each) for path, each in files.items()]
        for ref in refs:
            self.entries[ref]["properties"] += _properties(component=name)
            self.add_edge(refs[0], ref)

    def _add_package(self, package: Origin, component: str, licenses: list[Json]) -> str:
        fields = identity.describe(package, component, self._listed)
        others = identity.scanner_properties(package).items()
        properties = _properties(hash_of=package.file) * bool(package.sha256)
        properties += [{"name": key, "value": value} for key, value in others]
        fields |= {
            "licenses": licenses,
            "hashes": _hashes(package.sha256),
            "properties": properties,
        }
        ref = str(fields["purl"])
        self._packages[ref] = package
        self._add(ref, fields)
        return ref


def _file(path: str, entry: FileEntry) -> Json:
    file = {
        "type": "file",
        "bom-ref": f"file:{path}",
        "name": path,
        "hashes": _hashes(entry.sha256),
        "properties": _properties(role=entry.role),
    }
    if entry.is_stand_in:
        about = f"A stand-in for a library of {entry.component} {entry.version}".rstrip()
        properties = _properties(role=entry.role, stand_in="true")
        return file | {"description": f"{about}, with none of its code.", "properties": properties}
    edits = {"pedigree": {"notes": f"Edits: {json.dumps(entry.edits, sort_keys=True)}"}}
    return file | edits if entry.edits else file


def _hashes(sha256: str) -> list[Json]:
    return [{"alg": "SHA-256", "content": sha256}] if sha256 else []


def _properties(**values: str) -> list[Json]:
    return [{"name": f"gpu-sandbox:{key}", "value": value} for key, value in values.items()]
