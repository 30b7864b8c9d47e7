"""Random sequences of edits, compared with a plain model and with the real patchelf."""

import dataclasses
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from tests.elf.kit import LONG_PATH, PATCHELF, drop_section_headers, edit, file_header, placed_first
from tests.support import run, shared_library

pytestmark = pytest.mark.slow

FUNCTIONS = {f"f{i}": i for i in range(6)}
SOURCE = "".join(f"int f{i}(void) {{ return {i}; }}" for i in range(6)) + (
    "int getpid(void); int (*table[])(void) = {f0, f1, f2, f3, f4, f5, getpid};"
    "int bound(void) { for (int i = 0; i < 6; i++) if (table[i]() != i) return 0; return 1; }"
)
# All exist on any glibc system, so every result can be loaded.
LIBRARIES = st.sampled_from(["libm.so.6", "libdl.so.2", "librt.so.1", "libutil.so.1"])
FOLDERS = st.sampled_from(["/a", "/b", "$ORIGIN", "a", LONG_PATH.split(":")[1]])
NAMES = st.sampled_from([*FUNCTIONS, "g", "0", "a_much_longer_name" * 3])
SONAMES = st.sampled_from(["liba.so", "a.so", "lib" + "x" * 80])
STEPS = st.fixed_dictionaries(
    {},
    optional={
        "soname": SONAMES,
        "remove_needed": st.lists(LIBRARIES, max_size=2),
        "add_needed": st.lists(LIBRARIES, max_size=3, unique=True),
        "replace_needed": st.dictionaries(LIBRARIES, LIBRARIES, max_size=2),
        "set_rpath": st.lists(FOLDERS, min_size=1, max_size=3).map(":".join),
        "add_rpath": st.lists(FOLDERS, max_size=2, unique=True),
        "remove_rpath_entries": st.lists(FOLDERS, max_size=2),
        "rename_dynamic_symbols": st.dictionaries(NAMES, NAMES, max_size=3),
    },
)
LINKS = {
    "bfd": ["-Wl,--hash-style=both"],
    "gold": ["-fuse-ld=gold", "-Wl,--hash-style=sysv"],
    "lld": ["-fuse-ld=lld"],
    "mold": ["-fuse-ld=mold"],
}


def build(folder, name):
    flags = placed_first(folder, ".init") if name == "code first" else LINKS.get(name, [])
    library = shared_library(folder / "liba.so", SOURCE, "-lm", *flags)
    return drop_section_headers(library) if name == "no sections" else library


@dataclasses.dataclass
class Model:
    soname: str
    needed: list
    path: list
    functions: dict

    def after(self, step):
        """The model after one set of edits, or None if names would collide."""
        renames, added = step.get("rename_dynamic_symbols", {}), step.get("add_needed", [])
        functions = {renames.get(name, name): value for name, value in self.functions.items()}
        if len(functions) < len(self.functions):
            return None
        needed = added + [n for n in self.needed if n not in added + step.get("remove_needed", [])]
        path = step["set_rpath"].split(":") if "set_rpath" in step else self.path
        path = path + [each for each in step.get("add_rpath", []) if each not in path]
        return Model(
            step.get("soname", self.soname),
            [step.get("replace_needed", {}).get(name, name) for name in needed],
            [each for each in path if each not in step.get("remove_rpath_entries", [])],
            functions,
        )


@pytest.mark.parametrize("name", [*LINKS, "code first", "no sections"])
def test_edits_in_sequence_match_the_model(name, tmp_path, call):
    original = build(tmp_path, name)
    start = Model("liba.so", list(elf.read(original).needed), [], FUNCTIONS)

    @settings(max_examples=20)
    @given(st.lists(STEPS, min_size=1, max_size=4))
    def holds(steps):
        model, folder = start, Path(tempfile.mkdtemp(dir=tmp_path))
        together, apart = (Path(shutil.copy(original, folder / each)) for each in ("1", "2"))
        for step in steps:
            if (following := model.after(step)) is None:
                with pytest.raises(GpuSandboxError, match="collide"):
                    edit(together, **step)
                continue
            model = following
            edit(together, **step)
            for field in dataclasses.fields(elf.Edits):
                if field.name in step:
                    elf.apply(apart, elf.Edits(**{field.name: step[field.name]}))
        for path in (together, apart):
            facts = elf.read(path)
            assert (facts.soname, list(facts.needed)) == (model.soname, model.needed)
            assert facts.runpath == (":".join(model.path) or None)
            names = sorted({*FUNCTIONS, *model.functions})
            values = [str(model.functions.get(each, "none")) for each in names]
            assert call(path, "bound", *names) == ["1", *values]
            assert file_header(path).e_phnum <= file_header(original).e_phnum + 2

    holds()


FLAGS = st.one_of(
    st.tuples(st.just("--set-soname"), SONAMES),
    st.tuples(st.sampled_from(["--add-needed", "--remove-needed"]), LIBRARIES),
    st.tuples(st.just("--replace-needed"), LIBRARIES, LIBRARIES),
    st.tuples(st.sampled_from(["--set-rpath", "--add-rpath"]), FOLDERS),
    st.tuples(st.just("--set-os-abi"), st.sampled_from(["sysv", "GNU", "gnu hurd", "HP-UX"])),
    st.tuples(st.sampled_from(["--remove-rpath", "--shrink-rpath", "--force-rpath"])),
    st.tuples(st.sampled_from(["--set-execstack", "--clear-execstack", "--no-default-lib"])),
)
PRINTS = [
    "--print-os-abi",
    "--print-soname",
    "--print-rpath",
    "--print-execstack",
    "--print-needed",
]


def without_repeats(text):
    """patchelf adds a library or a folder again where we do not; the loader ignores the repeat."""
    return list(
        dict.fromkeys(":".join(dict.fromkeys(line.split(":"))) for line in text.split("\n"))
    )


@pytest.mark.parametrize("name", ["bfd", "lld"])
def test_command_lines_in_sequence_match_patchelf(name, tmp_path, command):
    original = build(tmp_path, name)

    @settings(max_examples=60)
    @given(st.lists(st.lists(FLAGS, min_size=1, max_size=4), min_size=1, max_size=4))
    def holds(lines):
        ours, theirs = (shutil.copy(original, tmp_path / each) for each in ("ours", "theirs"))
        for line in lines:
            words = [word for flag in line for word in flag]
            status = run(PATCHELF, *words, theirs, check=False).returncode
            assert command(*words, ours).returncode == status
        printed = run(PATCHELF, *PRINTS, ours).stdout
        assert command(*PRINTS, ours).stdout == printed
        expected = run(PATCHELF, *PRINTS, theirs).stdout
        assert command(*PRINTS, theirs).stdout == expected
        assert without_repeats(printed) == without_repeats(expected)
        # patchelf turns an empty DT_RPATH into a DT_RUNPATH, and we do not.
        assert bool(elf.read(ours).rpath) == bool(elf.read(theirs).rpath)

    holds()
