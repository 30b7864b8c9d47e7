#!/usr/bin/env python3
"""Edits a copy of every ELF file under some folders, and asks the loader if it still resolves.

    scripts/edit_all_elf.py [--patchelf PATH] [--strip] [--check] FOLDER...

Each copy gains a needed library, a longer search path and, if it lacks one, a soname, and has an
import renamed. The loader then maps and relocates it without running it, as `ldd -r` does. It
must find the same libraries and lack the same symbols as an unedited copy. The originals
are only read. The loader is not hardened against hostile files: name only folders that you trust.
"""

import argparse
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError

EXTRA = "libedit-all-extra.so"
# The added library defines the new name. Nearly every library imports the old one.
RENAMES = {"__cxa_finalize": "edit_all_finalize"}
SAME, REFUSED, BROKEN = "resolves as before", "refused", "corrupted"

Editor = Callable[[Path, elf.Edits, Path], None]


def elf_files(folders: Sequence[Path]) -> Iterator[Path]:
    """Each ELF file once, however many links lead to it."""
    seen = set()
    for top in folders:
        for folder, subfolders, names in os.walk(top.absolute()):
            subfolders.sort()
            for path in (Path(folder, name) for name in sorted(names)):
                if not path.is_symlink() and elf.is_elf(path):
                    status = path.stat()
                    if (status.st_dev, status.st_ino) not in seen:
                        seen.add((status.st_dev, status.st_ino))
                        yield path


def patchelf_editor(program: str, scratch: Path) -> Editor:
    """The real patchelf, making the same edits in one call."""
    rename_map = scratch / "renames"
    rename_map.write_text("".join(f"{old} {new}\n" for old, new in RENAMES.items()))

    def edit(path: Path, edits: elf.Edits, output: Path) -> None:
        flags = ["--add-needed", *edits.add_needed, "--add-rpath", *edits.add_rpath]
        flags += ["--force-rpath"] if edits.rpath_tag == "rpath" else []
        flags += ["--set-soname", edits.soname] if edits.soname else []
        flags += (
            ["--rename-dynamic-symbols", str(rename_map)] if edits.rename_dynamic_symbols else []
        )
        done = subprocess.run([program, *flags, "--output", output, path], capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip() or f"status {done.returncode}"
            raise GpuSandboxError(path, cause, "")

    return edit


@dataclass(frozen=True)
class Trial:
    """Puts files through the editors, in a scratch folder."""

    scratch: Path
    loader: str
    editors: dict[str, Editor]
    strip: bool
    check: bool

    @property
    def copy(self) -> Path:
        """Where each copy lies while the loader looks at it."""
        return self.scratch / "copy" / "file"

    def resolution(self, original: Path) -> tuple[int, list[str]]:
        """The loader's status, and the libraries and missing symbols that it reports."""
        environment = {
            **dict.fromkeys(("LD_TRACE_LOADED_OBJECTS", "LD_WARN", "LD_BIND_NOW"), "1"),
            "LD_LIBRARY_PATH": str(original.parent),  # Stands in for the original's $ORIGIN.
        }
        done = subprocess.run(
            [self.loader, self.copy], env=environment, capture_output=True, timeout=300
        )
        text = (done.stdout + done.stderr).decode(errors="replace")
        lines = re.sub(r" \(0x[0-9a-f]+\)", "", text).replace("statically linked", "").splitlines()
        # The vDSO and the loader are listed only for a file that needs some library.
        ignored = ("linux-vdso", self.loader)
        return done.returncode, sorted(
            {line for line in map(str.strip, lines) if line and not line.startswith(ignored)}
        )

    def outcomes(self, path: Path, facts: elf.Facts) -> Iterator[tuple[str, str, str]]:
        """For each editor: its name, the outcome, and any detail."""
        shutil.copyfile(path, self.copy)
        status, lines = self.resolution(path)
        if status:
            return
        wanted = (0, sorted([*lines, f"{EXTRA} => {self.scratch / EXTRA}"]))
        # A file that is broken by strip alone says nothing about an editor.
        strip = self.strip and self._strip() and self.resolution(path) == (status, lines)
        edits = self._edits(facts, complete=not any("not found" in line for line in lines))
        for name, editor in self.editors.items():
            self.copy.unlink()
            try:
                editor(path, edits, self.copy)
            except GpuSandboxError as error:
                self.copy.touch()
                yield name, REFUSED, error.cause
                continue
            yield name, *_compare(wanted, self.resolution(path))
            if self.check and editor is elf.apply:
                yield f"{name}, read by LIEF", *self._confirm(path, edits)
            if strip:
                found = self.resolution(path) if self._strip() else (1, ["strip failed"])
                yield f"{name}, then strip", *_compare(wanted, found)

    def _edits(self, facts: elf.Facts, *, complete: bool) -> elf.Edits:
        inherited = facts.rpath is not None and facts.runpath is None
        edits = elf.Edits(
            add_needed=[EXTRA],
            add_rpath=[str(self.scratch)],
            rpath_tag="rpath" if inherited else "runpath",
        )
        if facts.kind == "shared" and not facts.soname:
            edits = replace(edits, soname="libedit-all-named.so")
        # The C library must keep its exports. And glibc's tracing crashes on any file whose only
        # versions are asked of a library that it cannot find, which the rename could bring about.
        if complete and any(name.startswith("libc.") for name in facts.needed):
            edits = replace(edits, rename_dynamic_symbols=RENAMES)
        return edits

    def _strip(self) -> bool:
        return not subprocess.run(["strip", self.copy], capture_output=True).returncode

    def _confirm(self, path: Path, edits: elf.Edits) -> tuple[str, str]:
        try:
            elf.check(path, self.copy, edits)
        except GpuSandboxError as error:
            return BROKEN, error.cause
        return SAME, ""


def _compare(wanted: tuple[int, list[str]], found: tuple[int, list[str]]) -> tuple[str, str]:
    if found == wanted:
        return SAME, ""
    return BROKEN, f"status {found[0]}, {sorted(set(found[1]) ^ set(wanted[1]))[:3]}"


def survey(trial: Trial, folders: Sequence[Path], host: elf.Facts) -> int:
    """Print every failure and a table of the outcomes. Return how many files we corrupted."""
    counts: dict[str, Counter[str]] = {}
    left_out: Counter[str] = Counter()
    for path in elf_files(folders):
        try:
            facts = elf.read(path)
        except GpuSandboxError as error:
            print(f"left out: {error}")
            left_out["damaged"] += 1
            continue
        if facts.kind not in ("shared", "pie", "executable"):
            left_out[facts.kind] += 1
        elif (facts.machine, facts.bits) != (host.machine, host.bits):
            left_out["for another machine"] += 1
        elif not (outcomes := list(trial.outcomes(path, facts))):
            left_out["not loadable before the edit"] += 1
        else:
            for name, outcome, detail in outcomes:
                counts.setdefault(name, Counter())[outcome] += 1
                if outcome != SAME:
                    print(f"{name}: {outcome}: {path}: {detail}", flush=True)
    print(f"\n| editor | files | {SAME} | {REFUSED} | {BROKEN} |\n|---|---|---|---|---|")
    for name, each in counts.items():
        print(f"| {name} | {each.total()} | {each[SAME]} | {each[REFUSED]} | {each[BROKEN]} |")
    print("\nLeft out:", ", ".join(f"{count} {why}" for why, count in left_out.items()) or "none")
    if not counts:
        raise SystemExit("No dynamic ELF file for this machine was found there.")
    return sum(each[BROKEN] for name, each in counts.items() if name.startswith("gpu-sandbox"))


def main() -> int:
    """Run the survey; fail if gpu-sandbox corrupted a file."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--patchelf", help="the real patchelf, to try on the same files")
    parser.add_argument("--strip", action="store_true", help="also strip each edited copy")
    parser.add_argument("--check", action="store_true", help="also confirm each edit with LIEF")
    arguments = parser.parse_args()
    logging.disable()  # Warnings about side effects would bury the failures.
    host = elf.read("/bin/sh")
    if host.interpreter is None:
        raise SystemExit("/bin/sh is static, so it does not tell which loader to use.")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "copy").mkdir()
        subprocess.run(
            ["gcc", "-shared", "-fPIC", "-nostdlib", "-o", scratch / EXTRA, "-x", "c", "-"],
            input="".join(f"void {new}(void) {{}}" for new in RENAMES.values()).encode(),
            check=True,
        )
        editors: dict[str, Editor] = {"gpu-sandbox": elf.apply}
        if arguments.patchelf:
            editors["patchelf"] = patchelf_editor(arguments.patchelf, scratch)
        trial = Trial(scratch, host.interpreter, editors, arguments.strip, arguments.check)
        return 1 if survey(trial, arguments.folders, host) else 0


if __name__ == "__main__":
    sys.exit(main())
