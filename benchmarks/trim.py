"""Times `trim` beside a plain copy of the files that it keeps.

python -m benchmarks.trim SANDBOX TRACE
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Contender, print_table, race
from gpu_sandbox.base.claim import remove_tree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sandbox")
    parser.add_argument("trace")
    options = parser.parse_args()
    trim = [sys.executable, "-m", "gpu_sandbox", "trim", options.sandbox, "--trace", options.trace]
    with tempfile.TemporaryDirectory() as scratch:
        kept, out = Path(scratch, "kept"), Path(scratch, "out")
        subprocess.run([*trim, "--out", kept], check=True)
        contenders = [
            Contender("cp -r", ["cp", "-r", kept, out], lambda: remove_tree(out)),
            Contender("trim", [*trim, "--out", out], lambda: remove_tree(out)),
        ]
        print_table("Trimming", race(contenders, writes=2 << 30))


if __name__ == "__main__":
    main()
