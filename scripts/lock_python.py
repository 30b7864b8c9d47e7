"""Writes tools/python_packages.json: the wheels that the tools import under Bazel, by host."""

import tempfile
from pathlib import Path

from gpu_sandbox.base.text import json_bytes
from gpu_sandbox.packages.lock import ARCHITECTURES
from gpu_sandbox.packages.pip import Pip
from gpu_sandbox.packages.resolve import resolve

REQUIREMENTS = ("absl-py", "isal", "lief", "msgpack", "pyelftools", "zstandard")
MINOR_VERSIONS = range(10, 16)


def main() -> None:
    hosts, files = {}, {}
    pip = Pip()
    for minor in MINOR_VERSIONS:
        for architecture in ARCHITECTURES:
            with tempfile.TemporaryDirectory() as scratch:
                found = resolve(
                    pip, REQUIREMENTS, architecture, Path(scratch), python=f"3.{minor}", glibc=28
                ).values()
            hosts[f"cp3{minor}-linux-{architecture}"] = sorted(each.file for each in found)
            for each in found:
                files[each.file] = {
                    "name": each.name,
                    "version": each.version,
                    "sha256": each.sha256,
                }
    path = Path(__file__).parents[1] / "tools/python_packages.json"
    path.write_bytes(json_bytes({"format_version": 1, "hosts": hosts, "files": files}))


if __name__ == "__main__":
    main()
