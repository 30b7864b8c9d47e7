"""Pruning Debian 13's rocBLAS for gfx1030, beside copying it and beside decoding its index whole.

Run it as `python -m benchmarks.prune`. It fetches the locked package (166 MB) through apt.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Contender, print_table, race
from gpu_sandbox.base.claim import remove_tree
from gpu_sandbox.base.resources import runtimes_dir
from gpu_sandbox.base.units import format_size
from gpu_sandbox.packages import deb_apt, deb_lock

_DECODE = "import msgpack, sys; msgpack.unpackb(open(sys.argv[1], 'rb').read())"


def _size(folder: Path) -> str:
    return format_size(sum(path.stat().st_size for path in folder.iterdir()))


def main() -> None:
    lock = deb_lock.read(runtimes_dir() / "rocm/debian.lock.json")
    package = next(each for each in lock.packages if each.name == "librocblas0")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        file = deb_apt.download(package, scratch, deb_apt.mirrors())
        subprocess.run(["dpkg-deb", "--extract", file, scratch / "root"], check=True)
        (source,) = scratch.glob("root/usr/lib/*/rocblas/*/library")
        out = scratch / "out"
        prune = [sys.executable, "-m", "gpu_sandbox", "prune", "--gpu-targets=gfx1030"]
        commands: dict[str, list[str | Path]] = {
            "`cp -r`": ["cp", "-r", source, out],
            "decoding the index whole": [
                sys.executable,
                "-c",
                _DECODE,
                source / "TensileLibrary.dat",
            ],
            "`gpu-sandbox prune`": [*prune, source, "--out", out],
        }
        contenders = [Contender(k, v, lambda: remove_tree(out)) for k, v in commands.items()]
        print_table("rocBLAS's Tensile data", race(contenders, rounds=3))
        print(f"\n{_size(source)} became {_size(out)}.")


if __name__ == "__main__":
    main()
