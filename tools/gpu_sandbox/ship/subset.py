"""Describes a part of a sandbox as a sandbox of its own."""

import dataclasses
from collections.abc import Collection

from gpu_sandbox.model.manifest import Manifest


def manifest_of(listed: Manifest, paths: Collection[str]) -> Manifest:
    """`listed` with only the files `paths`, and without the components that lose every file."""
    files = {path: entry for path, entry in listed.files.items() if path in paths}
    gone = {e.component for e in listed.files.values()} - {e.component for e in files.values()}
    components = {name: entry for name, entry in listed.components.items() if name not in gone}
    return dataclasses.replace(listed, files=files, components=components)
