#!/usr/bin/env python3
"""Applies random sequences of edits to programs and libraries from bfd, gold, lld and mold.

    scripts/random_elf_edits.py [--first SEED] [--count N] [--seconds S]

After each edit the file must pass `elf.check`, keep its build ID in the first page, hold no path
that it has dropped, and run. At the end it must run after `strip`. Between some edits the file is
stripped or gains a payload. A seed always gives the same sequence. For speed, make TMPDIR a tmpfs.
"""

import argparse
import itertools
import logging
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError

LINKERS = ("bfd", "gold", "lld", "mold")
OLD_PATHS = "-Wl,-rpath,/store/linked/lib:/store/linked/more"
LONG_LOADER = "./" + "l" * 78
# Each is built with each linker. A library's `main` is called by HOST.
VARIANTS = {
    "library": "-shared -Wl,-soname,libedited.so",
    "library-sysv": f"-shared -Wl,--hash-style=sysv {OLD_PATHS},--disable-new-dtags",
    "library-versions": f"-shared {OLD_PATHS},--hash-style=both,--version-script=versions",
    "library-bare": "-shared -nostdlib -Wl,-z,norelro,-z,max-page-size=65536",
    "pie": f"-pie -rdynamic {OLD_PATHS}",
    "pie-long-loader": f"-pie -rdynamic -Wl,--dynamic-linker,{LONG_LOADER},-z,now",
    "fixed": f"-no-pie -rdynamic {OLD_PATHS},--hash-style=both,--disable-new-dtags",
}
FUNCTIONS = 6
# Succeeds if the nth argument names the nth function, and relocations reach the right ones.
SOURCE = (
    "".join(f"int f{i}(void) {{ return {i}; }}" for i in range(FUNCTIONS))
    + """
void *dlsym(void *, const char *); int getpid(void);
int (*table[])(void) = {f0, f1, f2, f3, f4, f5};
__thread int local = 1; int zeroed[2000];
int main(int argc, char **argv) {
  for (int i = 0; i < 6; i++) {
    int (*found)(void) = dlsym(0, argv[i + 1]);
    if (!found || found() != i || table[i]() != i) return 10 + i;
  }
  return getpid() <= 0 || local != 1 || zeroed[1999];
}"""
)
HOST = """#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  if (!library) return fputs(dlerror(), stderr), 1;
  return ((int (*)(int, char **))dlsym(library, "main"))(argc - 1, argv + 1);
}"""
LOADERS = ("./l", "./" + "l" * 25, LONG_LOADER, "./" + "l" * 200)
LIBRARIES = ("l.so", "libneeded.so", "lib" + "n" * 90 + ".so")
STRIPS = ("strip", "llvm-strip")


@dataclass(frozen=True)
class Input:
    """A file as its linker made it."""

    path: Path
    is_program: bool
    build_id: bytes


def run(*command: str | Path, source: str | None = None) -> str:
    """Run a program, which must succeed. Libraries are found in the working folder."""
    env = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": "."}
    done = subprocess.run(command, input=source, capture_output=True, text=True, env=env)
    assert not done.returncode, f"{command[0]} gave {done.returncode}: {done.stderr}"
    return done.stdout


def build_inputs() -> list[Input]:
    """Fill the working folder with the inputs, and with all that an edit may make them need."""
    run("gcc", "-o", "host", "-xc", "-", "-ldl", source=HOST)
    run("gcc", "-o", "empty.so", "-shared", "-xc", "-", source="")
    for name in LIBRARIES:
        os.symlink("empty.so", name)
    for name in LOADERS:
        os.symlink(str(elf.read("host").interpreter), name)
    run("gcc", "-o", "input.o", "-c", "-fPIC", "-xc", "-", source=SOURCE)
    Path("versions").write_text("V1 { f0; f1; }; V2 { f*; main; } V1;")
    inputs = []
    for linker, (variant, flags) in itertools.product(LINKERS, VARIANTS.items()):
        path, build_id = Path(f"{linker}-{variant}"), random.Random(variant).randbytes(20)
        common = (f"-fuse-ld={linker}", f"-Wl,--build-id=0x{build_id.hex()}", "input.o", "-ldl")
        run("gcc", "-o", path, *common, *flags.split())
        inputs.append(Input(path, "-shared" not in flags, build_id))
    return inputs


def random_edits(chance: random.Random, names: list[str], is_program: bool) -> dict[str, Any]:
    """Fields for one `Edits`. `names` has the functions' present names."""

    def word() -> str:
        return chance.choice("abc") * chance.choice((1, 2, 7, 16, 40, 300, 5000))

    def folders() -> list[str]:
        starts = chance.choices(("/store/", "/store/", "$ORIGIN/"), k=chance.randrange(4))
        return [f"{start}{word()[:300]}/lib" for start in starts]

    def libraries() -> list[str]:
        return chance.sample(LIBRARIES, chance.randint(1, len(LIBRARIES)))

    def renames() -> dict[str, str]:
        old = chance.sample(names, chance.randint(1, FUNCTIONS))
        if chance.random() < 0.3:
            return dict(zip(old, reversed(old), strict=True))
        return {name: f"{word()}{chance.getrandbits(48)}" for name in old}

    makers: dict[str, Callable[[], object]] = {
        "soname": lambda: chance.choice(("", f"{word()}.so")),
        "remove_needed": libraries,
        "add_needed": libraries,
        "replace_needed": lambda: dict(zip(libraries(), libraries(), strict=False)),
        "set_rpath": lambda: ":".join(folders()),
        "add_rpath": folders,
        "remove_rpath_entries": lambda: [*folders(), "/store/linked/lib"],
        "shrink_rpath": lambda: True,
        "remove_rpath": lambda: True,
        "rpath_tag": lambda: chance.choice(("rpath", "runpath")),
        "clear_symbol_versions": lambda: chance.sample(("getpid", "dlsym", "__cxa_finalize"), 2),
        "rename_dynamic_symbols": renames,
        "interpreter": lambda: chance.choice(LOADERS) if is_program else None,
        "os_abi": lambda: chance.choice(("sysv", "linux")),
        # Newer glibcs refuse to open a library that asks for an executable stack.
        "execstack": lambda: is_program and chance.random() < 0.5,
        "add_debug_tag": lambda: True,
        "page_size": lambda: chance.choice((4096, 65536)),
    }
    weighted = [*makers, "set_rpath", "set_rpath", "interpreter", "interpreter", "add_needed"]
    return {name: makers[name]() for name in chance.sample(weighted, chance.randint(1, 5))}


def try_sequence(seed: int, inputs: list[Input], history: list[object]) -> None:
    """Make and judge one sequence of edits, noting each step in `history`."""
    chance, start = random.Random(seed), inputs[seed % len(inputs)]
    names, path, edited = [f"f{i}" for i in range(FUNCTIONS)], Path("file"), Path("edited")
    command = ("./file",) if start.is_program else ("./host", "./file")
    history.append(start.path.name)
    shutil.copy(start.path, path)
    for steps_left in reversed(range(chance.randint(1, 5))):
        fields = random_edits(chance, names, start.is_program)
        history.append(fields)
        edits = elf.Edits(**fields)
        elf.apply(path, edits, edited)
        elf.check(path, edited, edits)
        edited.replace(path)
        names = [edits.rename_dynamic_symbols.get(name, name) for name in names]
        assert set(names) <= {each.name for each in elf.symbols(path)}, "a name is not listed"
        require_no_side_effect(path, start)
        run(*command, *names)
        if steps_left and chance.random() < 0.1:
            history.append("payload")
            path.write_bytes(path.read_bytes() + b"payload" * chance.randint(1, 1000))
        if not steps_left or chance.random() < 0.1:
            history.append(tool := chance.choices(STRIPS, (4, 1))[0])
            run(tool, path)
            run(*command, *names)


def require_no_side_effect(path: Path, start: Input) -> None:
    """The build ID is in the first page, and every /store path in the file is in use."""
    data, facts = path.read_bytes(), elf.read(path)
    assert start.build_id in data[:4096], "the build ID left the first page"
    in_use = f"{facts.rpath}:{facts.runpath}".encode()
    left = [each for each in re.findall(rb"/store/\w+/\w+", data) if each not in in_use]
    assert not left, f"{left[0]!r} stays in the file"


def main() -> int:
    """Try sequences until the count or the time is reached."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100_000, help="how many sequences")
    parser.add_argument("--seconds", type=float, default=3600, help="stop after this long")
    options = parser.parse_args()
    logging.disable()  # The warnings about payloads.
    began, done, failed = time.monotonic(), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        inputs = build_inputs()
        while done < options.count and time.monotonic() - began < options.seconds:
            history: list[object] = []
            try:
                try_sequence(options.first + done, inputs, history)
            except (AssertionError, GpuSandboxError, OSError) as error:
                steps = re.sub(r"(\w)\1{20,}", lambda m: f"{m[1]}*{len(m[0])}", str(history))
                print(f"seed {options.first + done}: {error}\n  {steps}", flush=True)
                failed += 1
            done += 1
    wall, cpu = time.monotonic() - began, sum(os.times()[:4])
    print(f"{done} sequences, {failed} failed, in {wall:.0f} s ({cpu:.0f} s of CPU)")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
