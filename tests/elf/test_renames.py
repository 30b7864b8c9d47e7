"""The hash tables and relocations follow renamed symbols."""

import pytest

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from tests.elf.kit import drop_section_headers, edit
from tests.support import compile_c, run, shared_library

COUNT = 60
SOURCE = (
    "".join(f"int f{i}(void) {{ return {i}; }}" for i in range(COUNT))
    + "int (*const table[])(void) = {"
    + ",".join(f"f{i}" for i in range(COUNT))
    + f"""}};
    int atoi(const char *);
    int imported(void) {{ return atoi("-5"); }}
    int bound(void) {{
      for (int i = 0; i < {COUNT}; i++) if (table[i]() != i) return 0;
      return f7() == 7;
    }}"""
)


@pytest.fixture(params=["gnu", "sysv", "both"])
def many(request, tmp_path):
    return shared_library(tmp_path / "liba.so", SOURCE, f"-Wl,--hash-style={request.param}")


def test_exports_are_found_by_the_new_name_only(many, call):
    renames = {f"f{i}": f"renamed_{i}" for i in range(1, COUNT, 2)}
    edit(many, rename_dynamic_symbols=renames)
    names = [renames.get(f"f{i}", f"f{i}") for i in range(COUNT)]
    assert call(many, *names) == [str(i) for i in range(COUNT)]
    assert set(call(many, *renames)) == {"none"}
    assert call(many, "bound") == ["1"]


def test_imports_bind_to_the_new_name(many, tmp_path, call):
    shim = shared_library(tmp_path / "libshim.so", "int my_atoi(void) { return 99; }")
    edit(
        many,
        rename_dynamic_symbols={"atoi": "my_atoi"},
        add_needed=[shim.name],
        set_rpath="$ORIGIN",
    )
    assert call(many, "imported", "bound") == ["99", "1"]


def test_two_names_swap(many, call):
    edit(many, rename_dynamic_symbols={"f1": "f2", "f2": "f1"})
    assert call(many, "f1", "f2", "bound") == ["2", "1", "1"]


def test_a_program_links_against_the_new_name(library, tmp_path):
    edit(library, rename_dynamic_symbols={"answer": "reply"})
    source = "int reply(void); int main(void) { return reply() - 42; }"
    for linker in ("bfd", "lld"):
        run(
            compile_c(
                tmp_path / "main", source, library, "-Wl,-rpath,$ORIGIN", f"-fuse-ld={linker}"
            )
        )


def test_an_import_of_a_library_that_exports_nothing(tmp_path, call):
    source = "int missing(void); __attribute__((constructor)) static void f(void) { missing(); }"
    library = drop_section_headers(shared_library(tmp_path / "liba.so", source))
    assert "undefined symbol: missing" in call(library)[0]
    edit(library, rename_dynamic_symbols={"missing": "getpid"})
    assert call(library) == []


@pytest.mark.parametrize(
    ("renames", "words"),
    [
        ({"answer": "other"}, "answer cannot become other"),
        ({"answer": "atoi"}, "answer cannot become atoi"),
        ({"answer": "same", "other": "same"}, "would both be named same"),
    ],
)
def test_a_collision_is_an_error(renames, words, library):
    before = library.read_bytes()
    with pytest.raises(GpuSandboxError, match=words):
        elf.apply(library, elf.Edits(rename_dynamic_symbols=renames))
    assert library.read_bytes() == before


def test_packed_relocations_refuse_a_new_order(tmp_path):
    flags = ("-fuse-ld=lld", "-Wl,--pack-dyn-relocs=android")
    library = shared_library(tmp_path / "liba.so", SOURCE, *flags)
    renames = {f"f{i}": f"g{i}" for i in range(COUNT)}
    with pytest.raises(GpuSandboxError, match="Android's packed relocations"):
        elf.apply(library, elf.Edits(rename_dynamic_symbols=renames))
