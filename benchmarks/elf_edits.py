"""Times ELF edits beside patchelf and LIEF.

    python -m benchmarks.elf_edits PLUGIN [--skip-huge]

PLUGIN is the unedited `xla_cuda_plugin.so`. The 4.5 GB case needs 10 GB of disk under TMPDIR.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measure import Contender, print_table, race
from gpu_sandbox.base.units import format_size

PACKAGE = Path(__file__).resolve().parents[1] / "tools" / "gpu_sandbox"
SHIM = "libzmlxcuda.so.0"
PLUGIN_RENAMES = {"dlopen": "zmlxcuda_dlopen"}
HUGE_BYTES = 4_500_000_000
# A peer that loads the whole file must not exhaust the machine, nor a slow one hold up the rest.
LIMITS = ["prlimit", f"--as={12 << 30}", "--cpu=60", "--core=0"]

WITH_LIEF = f"""
import sys, lief
source, output, rename_map = sys.argv[1:]
binary = lief.ELF.parse(source)
renames = dict(line.split() for line in open(rename_map))
for symbol in binary.dynamic_symbols:
    symbol.name = renames.get(symbol.name, symbol.name)
binary.remove(lief.ELF.DynamicEntry.TAG.RPATH)
binary.add(lief.ELF.DynamicEntryRpath("$ORIGIN"))
binary.add_library({SHIM!r})
binary.write(output)
"""


class Bench:
    """Builds inputs and command lines in a scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self.scratch, self.output = scratch, scratch / "edited.so"
        search = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        ours, theirs = (shutil.which(name, path=search) for name in ("gpu-sandbox", "patchelf"))
        if not ours or not theirs:
            raise SystemExit("Install both programs first: pip install . patchelf")
        self.ours, self.theirs = [ours, "patchelf"], [theirs]

    def contender(self, name: str, command: Sequence[str | Path]) -> Contender:
        """A command that starts each round with no output file."""
        return Contender(name, command, lambda: self.output.unlink(missing_ok=True))

    def editors(self, source: Path, renames: dict[str, str]) -> list[Contender]:
        """Each tool adding a library, setting DT_RPATH and renaming symbols, in one call."""
        rename_map = self.scratch / "renames"
        rename_map.write_text("".join(f"{old} {new}\n" for old, new in renames.items()))
        flags: list[str | Path] = ["--add-needed", SHIM, "--force-rpath", "--set-rpath", "$ORIGIN"]
        flags += ["--rename-dynamic-symbols", rename_map, "--output", self.output, source]
        lief: list[str | Path] = [sys.executable, "-c", WITH_LIEF, source, self.output, rename_map]
        return [
            self.contender("patchelf", [*LIMITS, *self.theirs, *flags]),
            self.contender("LIEF", [*LIMITS, *lief]),
            self.contender("gpu-sandbox patchelf", [*LIMITS, *self.ours, *flags]),
        ]

    def actions(self, source: Path) -> list[Contender]:
        """The rule's two actions, from sources that are not byte-compiled."""
        sources, request = self.scratch / "sources", self.scratch / "request.json"
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGE, sources / PACKAGE.name, ignore=ignored)
        edits = {
            "add_needed": [SHIM],
            "rename_dynamic_symbols": PLUGIN_RENAMES,
            "set_rpath": "$ORIGIN",
            "rpath_tag": "rpath",
        }
        paths = {"src": source, "out": self.output, "stamp": self.scratch / "stamp"}
        request.write_text(json.dumps({**paths, "edits": edits}, default=str))
        launcher = shutil.copy(PACKAGE.parent / "launch.py", sources)
        start = [sys.executable, "-I", "-B", "-S", str(launcher), sysconfig.get_path("purelib")]
        return [
            self.contender("the rule's edit action", [*start, "patchelf", request]),
            Contender("the rule's validation action", [*start, "patchelf_check", request]),
        ]

    def library(self, symbols: int, data_bytes: int = 0) -> Path:
        """A library that imports `dlopen` and exports functions, each with one relocation."""
        lines = [".data", ".dc.a dlopen", f".fill {data_bytes}, 1, 1"]
        for number in range(symbols):
            name = f"function_{number}"
            lines.append(f".text; .globl {name}; {name}: nop; .data; .dc.a {name}")
        path = self.scratch / "library.so"
        command = ["gcc", "-shared", "-Wl,-z,noexecstack", "-o", str(path), "-x", "assembler", "-"]
        subprocess.run(command, input="\n".join([*lines, ""]).encode(), check=True)
        return path

    def huge_library(self) -> Path:
        """A small library with gigabytes of real data, not holes, after it."""
        path, block = self.library(1000), os.urandom(1 << 20)
        with open(path, "ab") as stream:
            while stream.tell() < HUGE_BYTES:
                stream.write(block)
        return path


def compare(title: str, contenders: Sequence[Contender], rounds: int) -> None:
    """Print one table. A tool that takes over ten seconds runs once; one that fails is listed."""
    results, failures = {}, []
    for each in contenders:
        try:
            (results[each.name],) = race([each], rounds=1)
        except SystemExit as failure:
            if not each.name.startswith(("patchelf", "LIEF")):
                raise
            last_words = str(failure).partition("\n")[2].strip().splitlines()[-1:] or ["stopped"]
            failures.append(f"{each.name} did not finish in 12 GiB and 60 s: {last_words[0]}")
    quick = [
        each for each in contenders if each.name in results and results[each.name].seconds < 10
    ]
    results.update((each.name, each) for each in race(quick, rounds))
    print_table(title, list(results.values()))
    print(*failures, sep="\n", flush=True)


def main() -> None:
    """Print every table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugin", type=Path)
    parser.add_argument("--skip-huge", action="store_true", help="leave out the 4.5 GB file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        bench, plugin = Bench(Path(name)), arguments.plugin
        copy = bench.contender("cp, for scale", ["cp", plugin, bench.output])
        contenders = [*bench.editors(plugin, PLUGIN_RENAMES), copy, *bench.actions(plugin)]
        title = f"three edits, {format_size(plugin.stat().st_size)} plugin"
        compare(title, contenders, rounds=5)

        small = bench.library(1000, data_bytes=900_000)
        title = f"three edits, {format_size(small.stat().st_size)}"
        compare(title, bench.editors(small, PLUGIN_RENAMES), rounds=5)

        for count in (50_000, 200_000):
            library = bench.library(count)
            renames = {f"function_{number}": f"renamed_{number}" for number in range(count)}
            for what, chosen in (("an import", PLUGIN_RENAMES), ("all", renames)):
                title = f"{count:,} symbols, {what} renamed"
                compare(title, bench.editors(library, chosen), rounds=3)

        if not arguments.skip_huge:
            huge = bench.huge_library()
            title = f"three edits, {format_size(huge.stat().st_size)}"
            compare(title, bench.editors(huge, PLUGIN_RENAMES), rounds=1)


if __name__ == "__main__":
    main()
