"""Has uv choose the packages that satisfy some requirements on a given Linux, from metadata."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from gpu_sandbox.base.claim import scratch_directory
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.packages import web
from gpu_sandbox.packages.lock import Package
from gpu_sandbox.packages.requirements import (
    ConflictError,
    Pinned,
    Target,
    read_compiled,
    read_pylock,
)
from gpu_sandbox.packages.uv import Uv


@dataclass(frozen=True)
class Resolver:
    """`file` is a requirements.txt that is added to every list of requirements."""

    uv: Uv
    target: Target
    file: Path | None = None

    def resolve(
        self,
        requirements: Sequence[str],
        preferred: Mapping[str, str] = {},
        constraints: Sequence[str] = (),
    ) -> dict[str, Pinned]:
        """The packages by name: at the `preferred` versions where possible, else the newest."""
        arguments = ["--no-annotate", "--only-binary=:all:"]
        if self.file:  # A user's own file may name packages that have no wheel.
            self.file.stat()
            arguments[1] = str(self.file.absolute())
        with scratch_directory() as scratch:
            output, limits = scratch / "resolved.txt", scratch / "constraints.txt"
            limits.write_text("\n".join(constraints))
            # uv prefers the versions that its output already has.
            output.write_text("\n".join(f"{name}=={v}" for name, v in preferred.items()))
            self._compile([*arguments, "--constraint", str(limits)], requirements, output)
            return {each.name: each for each in read_compiled(output.read_text())}

    def find_wheel(self, pinned: Pinned, downloads: Path) -> Package:
        """The wheel of `pinned`. It is saved in `downloads` only if its index gives no hash."""
        url = pinned.url or self._wheel_url(pinned)
        file, sha256 = web.file_name(url), url.partition("#sha256=")[2]
        if not sha256:
            if not (path := web.local_path(url)):
                web.save(url, path := downloads / file)
            sha256, url = sha256_of(path), path.absolute().as_uri()
        urls = (url,) if pinned.url or web.local_path(url) else ()  # Else pip or uv fetches it.
        return Package(pinned.name, pinned.version, file, sha256, urls=urls)

    def _wheel_url(self, pinned: Pinned) -> str:
        sources = self.uv.sources
        try:
            for listing in chain(*(s.listings(pinned.name) for s in (sources.on_disk(), sources))):
                if file := self.target.best_wheel(listing, pinned.name, pinned.version):
                    return listing[file]
        except GpuSandboxError:
            # The index needs a login or certificate that only uv has. uv is the second choice
            # because it unpacks every wheel whose hash the index does not give.
            with scratch_directory() as scratch:
                output = scratch / "pylock.toml"
                self._compile(["--no-deps", "--only-binary=:all:"], [pinned.requirement], output)
                return read_pylock(output, self.target)[0].url
        cause = f"has no wheel for {self.target.architecture} where pip or uv is set to look"
        raise GpuSandboxError(pinned.requirement, cause, "Add its index to their settings.")

    def _compile(self, arguments: Sequence[str], requirements: Sequence[str], output: Path) -> None:
        target = self.target
        arguments = [
            *(*arguments, "--quiet", "--output-file", str(output)),
            f"--python-version={target.python}",
            f"--python-platform={target.architecture}-manylinux_2_{target.glibc}",
        ]
        done = self.uv.compile(arguments, requirements, TMPDIR=str(output.parent))
        if not done.returncode:
            return
        subject = f"{self.file or 'the requirements'} ({target.architecture})"
        said = "\n  ".join(line.strip() for line in done.stderr.splitlines() if line.strip())
        if "No solution found" in said:
            reasons = re.sub(r"\{[^}]*\}|cause: ", "", said.partition("\n")[2])  # Without markers.
            remedy = f"Change or drop one of these:\n{reasons}"
            raise ConflictError(subject, "no set of versions satisfies them all", remedy)
        raise GpuSandboxError(subject, "could not be resolved", f"uv said:\n  {said}")
