#!/usr/bin/env python3
"""Fuzzes the ELF reader and planner with atheris (`pip install atheris`).

    scripts/fuzz_elf.py CORPUS_FOLDER [-max_total_time=1200] [other libFuzzer flags]

An empty folder is seeded with small files from each installed linker. An input fails if it gives
any error but `GpuSandboxError`, if an edited file does not read back as asked, or if it takes
over 10 seconds or 1 GiB. libFuzzer writes such an input beside the folder.
"""

import contextlib
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["gpu_sandbox"]):
    from gpu_sandbox import elf
    from gpu_sandbox.base.errors import GpuSandboxError
    from gpu_sandbox.elf.dynamic import Dynamic
    from gpu_sandbox.elf.image import open_image
    from gpu_sandbox.elf.planner import edit, plan_writes
    from gpu_sandbox.elf.sections import sections
    from gpu_sandbox.elf.summary import summarize
    from gpu_sandbox.elf.writer import write

RPATH = "$ORIGIN/" + "long/" * 20
EDITS = (
    elf.Edits(set_rpath=RPATH, rpath_tag="rpath", add_needed=["new"], soname="renamed.so"),
    elf.Edits(rename_dynamic_symbols={"a": "first", "b": "second", "puts": "say"}),
    elf.Edits(remove_needed=["libc.so.6"], add_rpath=["/a"], shrink_rpath=True, execstack=True),
    elf.Edits(replace_needed={"libc.so.6": "libd.so"}, clear_symbol_versions=["puts", "a"]),
    elf.Edits(interpreter="/long" * 9, no_default_lib=True, add_debug_tag=True, os_abi="linux"),
)
SEED_SOURCE = """int puts(const char *); int a(void) { return puts(""); }
int b(void) { return a(); } int (*c)(void) = b; void _start(void) {}"""
SEED_COMPILERS = (
    *(f"gcc -fuse-ld={name}" for name in ("bfd", "gold", "lld", "mold")),
    *(f"{name}-linux-gnu-gcc" for name in ("aarch64", "i686", "powerpc", "s390x")),
)


def seed(corpus: Path) -> None:
    """Build small libraries and programs, and edited and sectionless forms of them."""
    small = "-fPIC -Os -s -nostartfiles -Wl,-z,max-page-size=4096,-z,norelro,-z,noseparate-code"
    kinds = (
        "-shared -Wl,--hash-style=both,--default-symver",
        "-shared -Wl,-rpath,/old/path/a",
        "-pie -rdynamic",
    )
    for number, command in enumerate(f"{cc} {kind}" for cc in SEED_COMPILERS for kind in kinds):
        path = corpus / f"seed{number}"
        words = [*command.split(), *small.split(), "-o", str(path), "-x", "c", "-"]
        with contextlib.suppress(FileNotFoundError, subprocess.CalledProcessError):
            subprocess.run(words, input=SEED_SOURCE.encode(), check=True, capture_output=True)
            elf.apply(path, EDITS[0], f"{path}-edited")
            data = bytearray(path.read_bytes())
            e_shoff = slice(40, 48) if elf.read(path).bits == 64 else slice(32, 36)
            data[e_shoff] = bytes(len(data[e_shoff]))
            Path(f"{path}-sectionless").write_bytes(data)


@contextlib.contextmanager
def memory_file() -> Iterator[tuple[int, str]]:
    """An empty file in memory, and a path to it."""
    descriptor = os.memfd_create("elf")
    try:
        yield descriptor, f"/dev/fd/{descriptor}"
    finally:
        os.close(descriptor)


def try_edits(path: str, edits: elf.Edits, before: elf.Facts) -> None:
    """Plan and write one set of edits. Whatever is not refused must read back."""
    with open_image(path) as image, memory_file() as (descriptor, edited):
        try:
            draft = edit(Dynamic(image), [edits])
            plan = plan_writes(draft)
            list(summarize(draft, plan))
        except GpuSandboxError:
            return
        write(image.source, plan, descriptor)
        after = elf.read(edited)
    assert after.soname == (edits.soname or before.soname)
    assert after.interpreter == (edits.interpreter or before.interpreter)
    assert edits.set_rpath in (None, after.rpath)
    assert set(edits.add_needed) <= set(after.needed)
    assert not set(edits.remove_needed) & {*after.needed, *after.version_needs}


def try_input(data: bytes) -> None:
    """Read one input in every way, and edit it in every way."""
    with memory_file() as (descriptor, path):
        os.write(descriptor, data)
        for reader in (sections, elf.symbols):
            with contextlib.suppress(GpuSandboxError):
                reader(path)
        try:
            facts = elf.read(path)
        except GpuSandboxError:
            return
        for edits in EDITS:
            try_edits(path, edits, facts)


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Mostly change bytes where they are: an insertion spoils every offset after it."""
    chance = random.Random(seed)
    if len(data) < 64 or chance.random() < 0.1:
        return bytes(atheris.Mutate(data, max_size))
    # The headers and most tables are at the start; section headers and added tables at the end.
    start = int(chance.betavariate(0.5, 0.6) * (len(data) - 8)) & ~3
    old = data[start : start + chance.choice((4, 8, 8, 16, 64))]
    new = bytes(atheris.Mutate(old, len(old)))
    return (data[:start] + new + data[start + len(new) :])[:max_size]


def main() -> None:
    """Seed the corpus if it is empty, and fuzz."""
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        raise SystemExit(__doc__)
    corpus = Path(sys.argv[1])
    if not corpus.is_file():  # A file is one input to replay.
        corpus.mkdir(parents=True, exist_ok=True)
        if not any(corpus.iterdir()):
            seed(corpus)
    limits = [
        "-timeout=10",
        "-rss_limit_mb=1024",
        "-max_len=20000",
        "-len_control=0",
        f"-artifact_prefix={corpus}-",
    ]
    atheris.Setup([sys.argv[0], *limits, *sys.argv[1:]], try_input, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
