"""Records the files that a component takes from its packages."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from gpu_sandbox.assembly.unpack import SOURCE_ROLE, Unpacker
from gpu_sandbox.base.claim import scratch_directory
from gpu_sandbox.packages import web
from gpu_sandbox.packages.download import Downloader
from gpu_sandbox.packages.lock import Lock, Package
from gpu_sandbox.spec.components import Component
from gpu_sandbox.spec.locks import runtime_of_lock


class Lister:
    """Downloads only the packages that none of the `known` locks has listed already."""

    def __init__(
        self,
        known: Iterable[Lock],
        downloader: Downloader,
        downloads: Path,
        report: Callable[[str], None],
    ) -> None:
        self._downloader, self._downloads, self._report = downloader, downloads, report
        self._listed = {
            (runtime_of_lock(lock).components[name].manifest_name, *_hashes(packages)): packages
            for lock in known
            for components in lock.architectures.values()
            for name, packages in components.items()
        }

    def listed(
        self, component: Component, major: str, packages: Sequence[Package]
    ) -> tuple[Package, ...]:
        """`packages` as a lock has them: with sizes and files, and with URLs only for archives."""
        key = (component.manifest_name, *_hashes(packages))
        if key not in self._listed:
            self._report(f"Reading {component.name} {packages[0].version}")
            self._listed[key] = self._read(component, major, packages)
        return tuple(
            dataclasses.replace(listed, urls=_lasting_urls(package))
            for listed, package in zip(self._listed[key], packages, strict=True)
        )

    def _read(
        self, component: Component, major: str, packages: Sequence[Package]
    ) -> tuple[Package, ...]:
        listed = []
        with scratch_directory() as root:
            paths = self._downloader.download(packages, self._downloads)
            unpacker = Unpacker(component, root, major, headers=False)
            for package, path in zip(packages, paths, strict=True):
                files = {key: f for key, f in unpacker.add(path).items() if f.role != SOURCE_ROLE}
                listed.append(dataclasses.replace(package, size=path.stat().st_size, files=files))
            unpacker.check_found(package.file for package in packages)
        return tuple(listed)


def _hashes(packages: Iterable[Package]) -> list[str]:
    return [each.sha256 for each in packages]


def _lasting_urls(package: Package) -> tuple[str, ...]:
    """A lock holds no password, nor the place where a wheel happened to lie on this machine."""
    is_wheel = package.file.endswith(".whl")
    return tuple(web.without_login(u) for u in package.urls if not (is_wheel and web.local_path(u)))
