"""Gets locked files: from this machine, from their own URLs, or from the user's package index."""

import functools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError, warn
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.packages import web
from gpu_sandbox.packages.index import Sources
from gpu_sandbox.packages.lock import Package
from gpu_sandbox.packages.pip import Pip
from gpu_sandbox.packages.uv import PIP_SETTINGS, Uv, find_uv


class Downloader:
    """Uses the pip of `python` or on PATH, else uv. `cache=False` turns pip's cache off."""

    def __init__(self, python: str = sys.executable, *, cache: bool = True) -> None:
        self.pip = Pip(python, cache=cache)

    @functools.cached_property
    def uv(self) -> Uv | None:
        """uv, if there is one, set to look where pip does."""
        return Uv(path, self.pip.settings) if (path := find_uv()) else None

    def download(self, packages: Sequence[Package], into: Path) -> list[Path]:
        """The checked files of `packages`: where they lie on this machine, else saved in `into`."""
        paths = [self._on_disk(package) or into / package.file for package in packages]
        missing = []
        for package, path in zip(packages, paths, strict=True):
            if path.exists():
                check_file(path, package)
            else:
                missing.append(package)
        if missing:
            into.mkdir(parents=True, exist_ok=True)
        for package in missing:
            if package.urls:
                _save_first(package.urls, package, into)
        if indexed := [package for package in missing if not package.urls]:
            self._save_from_index(indexed, into)
        return paths

    def _on_disk(self, package: Package) -> Path | None:
        paths = map(web.local_path, self._local_urls(package))
        return next((path for path in paths if path and path.is_file()), None)

    def _local_urls(self, package: Package) -> Iterator[str]:
        """Where `package` may lie on this machine. pip is started only if the first places fail."""
        yield from package.urls
        text = os.getenv("PIP_FIND_LINKS", "")  # One path with spaces, or several.
        yield from Sources((), [text, *text.split()]).on_disk().urls(package.name, package.file)
        index, extras, links = (
            self.pip.settings.get(name, "").split()
            for name in ("index-url", "extra-index-url", "find-links")
        )
        yield from Sources(index + extras, links).on_disk().urls(package.name, package.file)

    def _save_from_index(self, packages: Sequence[Package], into: Path) -> None:
        if self._uv_sources:  # uv has no command that saves a wheel, so its indexes are read here.
            for package in packages:
                _save_first(self._uv_sources.urls(package.name, package.file), package, into)
        elif self.pip.exists:
            self.pip.save(packages, into)
        else:
            raise GpuSandboxError(
                packages[0].file,
                "cannot be downloaded, because this machine has neither pip nor uv",
                "Install one, or put the locked files in a folder and name it in PIP_FIND_LINKS.",
            )

    @functools.cached_property
    def _uv_sources(self) -> Sources | None:
        """Where uv downloads from, if there is no pip or only uv has been told where."""
        has_pip = self.pip.exists
        if not self.uv or (has_pip and self.pip.settings.keys() & PIP_SETTINGS.keys()):
            return None
        return self.uv.sources if not has_pip or self.uv.is_configured() else None


def check_file(path: Path, package: Package, origin: str = "") -> None:
    """Refuse a file that is not the locked one. `origin` is the URL that it came from."""
    if (size := path.stat().st_size) < package.size:
        cause = f"is cut off: it has {size:,} of the {package.size:,} bytes in the lock"
    elif (actual := sha256_of(path)) != package.sha256:
        cause = f"has the SHA-256 {actual}, but the lock says {package.sha256}"
    else:
        return
    remedy = "Try again, or use another source." if origin else "Delete it and download it again."
    raise GpuSandboxError(origin or path, cause, remedy)


def _save_first(urls: Iterable[str], package: Package, into: Path) -> None:
    """Save `package` from the first of `urls` that gives the right file."""
    path, failure = into / package.file, None
    for url in urls:
        if failure:
            warn(f"{failure.subject}: {failure.cause}. Trying {web.without_login(url)}.")
        try:
            web.save(url, path)
            return check_file(path, package, web.without_login(url))
        except GpuSandboxError as error:
            path.unlink(missing_ok=True)
            failure = error
    remedy = "Check uv's index settings, or name a folder that has it in UV_FIND_LINKS."
    raise failure or GpuSandboxError(package.file, "is on none of uv's indexes", remedy)
