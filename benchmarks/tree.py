"""Times copy_to_directory's action and `pack` beside cp and tar.

Run it as `python -m benchmarks.tree SANDBOX`. It needs twice the sandbox's size in scratch space.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Contender, print_table, race
from gpu_sandbox.base.claim import remove_tree
from gpu_sandbox.tree.walk import walk

LAUNCH = Path(__file__).resolve().parents[1] / "tools/launch.py"
COMMAND = (sys.executable, "-m", "gpu_sandbox")


def _copies(title: str, source: Path, scratch: Path, rounds: int) -> None:
    """Every file is an input of its own, which is the most that Bazel can ask."""
    out = scratch / "out"
    contenders = [Contender("cp -r", ["cp", "-r", source, out], lambda: remove_tree(out))]
    for name, link in (("copy_to_directory", True), ('with hardlink = "off"', False)):
        request = {
            "label": "//:benchmark",
            "sources": [[f"{source}/{path}", f"root/{path}"] for path in walk(source)],
            "filters": {"root_paths": ["root"]},
            "out": str(out),
            "link_under": "" if link else None,
        } | dict.fromkeys(("allow_overwrites", "preserve_mtime", "verbose"), False)
        file = scratch / f"{link}.json"
        file.write_text(json.dumps(request))
        command = [sys.executable, str(LAUNCH), "", "copy_to_directory", str(file)]
        contenders.append(Contender(name, command, lambda: remove_tree(out)))
    print_table(title, race(contenders, rounds))
    remove_tree(out)


def _small_files(folder: Path, count: int) -> Path:
    for number in range(count):
        file = folder / str(number // 100) / f"{number}.h"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"// {number}\n" * 50)
        file.chmod(0o555)
    return folder


def _pack(sandbox: Path, scratch: Path, rounds: int) -> None:
    for suffix, program in ((".tar", ""), (".tar.gz", "gzip -1"), (".tar.zst", "zstd -T0")):
        theirs, ours = scratch / f"theirs{suffix}", scratch / f"ours{suffix}"
        flags = ["-I", program] if program else []
        peer = f"tar -I '{program}'" if program else "tar"
        contenders = [
            Contender(peer, ["tar", *flags, "-cf", theirs, "-C", sandbox, "."]),
            Contender("gpu-sandbox pack", [*COMMAND, "pack", sandbox, "-o", ours]),
        ]
        print_table(f"pack as {suffix}", race(contenders, rounds))
        print(f"\n{ours.stat().st_size:,} bytes, against {theirs.stat().st_size:,}")
        theirs.unlink()
        ours.unlink()


def main() -> None:
    """Run the chosen races."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sandbox", type=Path)
    parser.add_argument("--scratch", help="a folder on the sandbox's file system, for hard links")
    parser.add_argument("--only", default="assemble,small,pack")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sandbox, chosen = options.sandbox.resolve(), options.only.split(",")
    with tempfile.TemporaryDirectory(dir=options.scratch) as name:
        scratch = Path(name)
        if "assemble" in chosen:
            _copies("assemble the sandbox", sandbox, scratch, options.rounds)
        if "small" in chosen:
            small = _small_files(scratch / "small", 100_000)
            _copies("100,000 small files", small, scratch, options.rounds)
        if "pack" in chosen:
            _pack(sandbox, scratch, options.rounds)


if __name__ == "__main__":
    main()
