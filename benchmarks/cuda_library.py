"""Times `cuda_library` on a warm Bazel server, beside plain nvcc on the same sources.

    python -m benchmarks.cuda_library

Both compile the CUDA sources of examples/cuda_cpp with the locked nvcc, one job for each core, and
link the device code. Every source is changed before each round.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import Contender, print_table, race

ROOT = Path(__file__).resolve().parents[1]
TARGETS = ["//matmul:kernel", "//device_link:square", "//device_link:sums"]
SOURCES = ["device_link/sums.cu", "device_link/square.cu", "matmul/kernel.cu"]
PLAIN = """
set -e
printf '%s\\n' '-dc device_link/sums.cu' '-dc device_link/square.cu' '-c matmul/kernel.cu' |
  xargs -L1 -P "$JOBS" "$@"
"$@" -dlink square.o -o square_link.o
"$@" -dlink square.o sums.o -o sums_link.o
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--capabilities", nargs="+", default=["80", "90"], help="as in sm_90")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        module, ignore = Path(scratch, "module"), shutil.ignore_patterns("bazel-*")
        shutil.copytree(ROOT / "examples/cuda_cpp", module, ignore=ignore)
        shutil.copy(ROOT / "examples/offline.bazelrc", module / ".bazelrc")
        for path in (module / ".bazelrc", module / "MODULE.bazel"):
            path.write_text(path.read_text().replace("../..", str(ROOT)))

        def change_sources() -> None:
            for source in SOURCES:
                with open(module / source, "a") as file:
                    file.write(f"int unique_{os.urandom(8).hex()};\n")

        bazel = [str(ROOT / "bazelw"), f"--output_base={scratch}/output"]
        flag = "--@rules_gpu_sandbox//runtimes/cuda:capabilities=" + ",".join(options.capabilities)
        build = [*bazel, "build", "-c", "opt", "--output_groups=+device_link", flag, *TARGETS]
        try:
            subprocess.run(build, cwd=module, check=True)
            (nvcc,) = module.glob("bazel-out/*/bin/external/*/runtimes/cuda/toolkit/bin/nvcc")
            flags = ["-I.", "-O2", "-DNDEBUG", "-Xcompiler=-fPIC", "--extended-lambda"]
            flags += [f"-gencode=arch=compute_{n},code=sm_{n}" for n in options.capabilities]
            flags.append("-gencode=arch=compute_{0},code=compute_{0}".format(*options.capabilities))
            env = {**os.environ, "JOBS": str(os.cpu_count())}
            plain = ["sh", "-c", PLAIN, "sh", str(nvcc), *flags]
            contenders = [
                Contender("nvcc", plain, change_sources, module, env),
                Contender("cuda_library", build, change_sources, module),
            ]
            print_table("three sources, two device links", race(contenders, options.rounds))
        finally:
            subprocess.run([*bazel, "clean", "--expunge"], cwd=module, check=True)


if __name__ == "__main__":
    main()
