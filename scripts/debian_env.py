"""Unpacks packages of Debian unstable, and all they need, into a folder, unless they are there.

It is for test tools that no stable release has. Nothing is installed in the system.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages import deb_apt
from scripts.rocm_lock import Suite


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("packages", nargs="+")
    options = parser.parse_args()
    stamp, wanted = options.prefix / ".installed", " ".join(options.packages)
    if stamp.exists():
        if stamp.read_text() == wanted:
            return
        shutil.rmtree(options.prefix)
    print(f"Unpacking {wanted} from Debian unstable into {options.prefix}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as state:
        suite, mirrors = Suite("unstable", Path(state)), deb_apt.mirrors()
        # The programs need a newer glibc and C++ runtime than a stable host has.
        names = [*suite.closure(options.packages), "libc6", "libgcc-s1", "libstdc++6"]
        for package in suite.packages(names):
            archive = deb_apt.download(package, Path(state), mirrors)
            subprocess.run(["dpkg-deb", "--extract", archive, options.prefix], check=True)
    stamp.write_text(wanted)


if __name__ == "__main__":
    try:
        main()
    except GpuSandboxError as error:
        sys.exit(f"debian_env.py: {error}")
