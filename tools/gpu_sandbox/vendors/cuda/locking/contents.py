"""Records the files that each component takes from its packages."""

import contextlib
import dataclasses
import errno
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from gpu_sandbox.assembly.unpack import SOURCE_ROLE, Unpacker
from gpu_sandbox.base.claim import scratch_directory
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages import web
from gpu_sandbox.packages.download import Downloader
from gpu_sandbox.packages.lock import Lock, Package
from gpu_sandbox.packages.requirements import Pinned
from gpu_sandbox.spec.components import Runtime
from gpu_sandbox.vendors.cuda.locking.selection import Selection


class Lister:
    """Downloads only the packages whose files none of the `known` locks lists already."""

    def __init__(
        self,
        runtime: Runtime,
        known: Iterable[Lock],
        downloader: Downloader,
        report: Callable[[str], None],
    ) -> None:
        self._runtime, self._downloader, self._report = runtime, downloader, report
        self._known = {
            self._key(name, packages): packages
            for lock in known
            for components in lock.architectures.values()
            for name, packages in components.items()
        }

    def list_files(self, selection: Selection) -> dict[str, tuple[Package, ...]]:
        """Each component's packages as a lock has them, with sizes and files."""
        locked, find_wheel = {}, selection.resolver.find_wheel
        with _full_disk_explained(), scratch_directory() as downloads:
            for name, chosen in sorted(selection.components.items()):
                packages = [
                    find_wheel(p, downloads) if isinstance(p, Pinned) else p for p in chosen
                ]
                listed = self._known.get(self._key(name, packages))
                listed = listed or self._read(name, selection.needs.major, packages, downloads)
                locked[name] = tuple(
                    dataclasses.replace(
                        package, size=p.size, files=p.files, urls=_urls_to_record(package)
                    )
                    for package, p in zip(packages, listed, strict=True)
                )
        return locked

    def _key(self, name: str, packages: Iterable[Package]) -> tuple[str, ...]:
        return (self._runtime.components[name].manifest_name, *(each.sha256 for each in packages))

    def _read(
        self, name: str, major: str, packages: Sequence[Package], downloads: Path
    ) -> tuple[Package, ...]:
        self._report(f"Reading {name} {packages[0].version}")
        paths, listed = self._downloader.download(packages, downloads), []
        with scratch_directory() as root:
            unpacker = Unpacker(self._runtime.components[name], root, major, headers=False)
            for package, path in zip(packages, paths, strict=True):
                files = {key: f for key, f in unpacker.add(path).items() if f.role != SOURCE_ROLE}
                listed.append(dataclasses.replace(package, size=path.stat().st_size, files=files))
            unpacker.check_found(package.file for package in packages)
        return tuple(listed)


@contextlib.contextmanager
def _full_disk_explained() -> Iterator[None]:
    try:
        yield
    except GpuSandboxError as error:
        if getattr(error.__cause__, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            raise
        remedy = "Free some space there, or name another folder in TMPDIR."
        raise GpuSandboxError(
            tempfile.gettempdir(), "the temporary folder is full", remedy
        ) from error


def _urls_to_record(package: Package) -> tuple[str, ...]:
    """Its URLs, without passwords, and without the place where a wheel lay on this machine."""
    is_wheel = package.file.endswith(".whl")
    return tuple(web.without_login(u) for u in package.urls if not (is_wheel and web.local_path(u)))
