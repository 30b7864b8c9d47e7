"""Version needs follow edits of the needed libraries and of symbols."""

import shutil

import pytest

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from tests.elf.kit import dynamic_strings, edit, readelf
from tests.support import run, shared_library

NAMES = ("a", "b", "c")
USER = "int a(void), b(void), c(void); int answer(void) { return a() + b() + c(); }"


def provider(path, name, value, version=None):
    flags = ["-nostdlib"]
    if version:
        path.with_suffix(".map").write_text(f"{version} {{ {name}; }};")
        flags.append(f"-Wl,--version-script={path.with_suffix('.map')}")
    return shared_library(path, f"int {name}(void) {{ return {value}; }}", *flags)


@pytest.fixture(scope="module", params=["bfd", "lld"])
def original(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    needed = [provider(folder / f"lib{name}.so", name, 1, f"V_{name}") for name in NAMES]
    flags = ("-nostdlib", "-Wl,-rpath,$ORIGIN", f"-fuse-ld={request.param}")
    shared_library(folder / "libuser.so", USER, *flags, *needed)
    return folder


@pytest.fixture
def user(original, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return tmp_path / "libuser.so"


@pytest.mark.parametrize("name", NAMES)
def test_replace_needed(name, user, tmp_path, call):
    (tmp_path / f"lib{name}.so").unlink()
    provider(tmp_path / "libnew.so", name, 10, f"V_{name}")
    edit(user, replace_needed={f"lib{name}.so": "libnew.so"})
    assert elf.read(user).version_needs["libnew.so"] == (f"V_{name}",)
    assert f"lib{name}.so" not in readelf(user, "--version-info", "--dynamic")
    assert call(user, "answer") == ["12"]


@pytest.mark.parametrize("name", NAMES)
def test_remove_needed(name, user, tmp_path, call):
    provider(tmp_path / "libnew.so", name, 10)
    edit(user, remove_needed=[f"lib{name}.so"], add_needed=["libnew.so"])
    assert set(elf.read(user).version_needs) == {f"lib{each}.so" for each in NAMES if each != name}
    assert f"V_{name}" not in readelf(user, "--version-info")
    assert call(user, "answer") == ["12"]


@pytest.mark.parametrize("later", ["true", "strip", "llvm-strip"])
def test_remove_the_only_versioned_library(later, user, tmp_path, call):
    for name in NAMES:
        provider(tmp_path / f"new{name}.so", name, 10)
        edit(user, remove_needed=[f"lib{name}.so"], add_needed=[f"new{name}.so"])
    run(later, user)
    assert "VER" not in readelf(user, "--dynamic")
    assert call(user, "answer") == ["30"]


def test_two_libraries_become_one(user, tmp_path, call):
    (tmp_path / "both.map").write_text("V_a { a; }; V_b { b; };")
    source = "int a(void) { return 10; } int b(void) { return 20; }"
    shared_library(tmp_path / "libboth.so", source, f"-Wl,--version-script={tmp_path}/both.map")
    edit(user, replace_needed={"liba.so": "libboth.so", "libb.so": "libboth.so"})
    assert sorted(elf.read(user).version_needs["libboth.so"]) == ["V_a", "V_b"]
    assert call(user, "answer") == ["31"]


def test_a_renamed_import_loses_its_version(user, tmp_path, call):
    provider(tmp_path / "libshim.so", "shim_b", 10, "SHIM_1")
    edit(user, rename_dynamic_symbols={"b": "shim_b"}, add_needed=["libshim.so"])
    versions = {each.name: each.version for each in elf.symbols(user)}
    assert (versions["a"], versions["shim_b"]) == ("V_a", None)
    assert call(user, "answer") == ["12"]


def test_clearing_a_version_lets_an_older_library_serve(user, tmp_path, call):
    provider(tmp_path / "libb.so", "b", 10, "V_older")
    assert "version `V_b' not found" in call(user, "answer")[0]
    edit(user, clear_symbol_versions=["b"])
    assert call(user, "answer") == ["12"]


def test_adding_a_needed_library_again_moves_it_first(user):
    edit(user, add_needed=["libc.so", "new", "new"])
    assert dynamic_strings(user, "NEEDED") == ["libc.so", "new", "liba.so", "libb.so"]
    assert "libc.so" in elf.read(user).version_needs


@pytest.fixture
def two_versions(tmp_path):
    (tmp_path / "map").write_text("V1 { local: one; two; }; V2 { } V1;")
    source = """int one(void) { return 1; } int two(void) { return 2; }
    __asm__(".symver one, f@V1; .symver two, f@@V2");"""
    return shared_library(tmp_path / "liba.so", source, f"-Wl,--version-script={tmp_path}/map")


def test_a_renamed_export_keeps_all_its_versions(two_versions, call):
    edit(two_versions, rename_dynamic_symbols={"f": "g"})
    found = {(each.version, each.hidden) for each in elf.symbols(two_versions) if each.name == "g"}
    assert found == {("V1", True), ("V2", False)}
    assert call(two_versions, "g", "f") == ["2", "none"]


def test_several_versions_of_an_export_cannot_be_cleared(two_versions):
    with pytest.raises(GpuSandboxError, match="defines several versions of f"):
        elf.apply(two_versions, elf.Edits(clear_symbol_versions=["f"]))
