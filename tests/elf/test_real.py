"""The real plugin, as the build edited it."""

import pytest

from gpu_sandbox import elf
from tests.elf.kit import LONG_PATH, dynamic_strings, file_header
from tests.support import run

pytestmark = pytest.mark.real


def test_the_plugin_has_its_three_edits(real_sandbox):
    plugin = real_sandbox / "lib/libpjrt_cuda.so"
    assert dynamic_strings(plugin, "NEEDED")[0] == "libzmlxcuda.so.0"
    assert (dynamic_strings(plugin, "RPATH"), dynamic_strings(plugin, "RUNPATH")) == (
        ["$ORIGIN"],
        [],
    )
    versions = {each.name: each.version for each in elf.symbols(plugin)}
    assert (versions["zmlxcuda_dlopen"], "dlopen" in versions) == (None, False)


@pytest.mark.parametrize("tool", ["strip", "llvm-strip"])
def test_the_plugin_loads_after_another_edit_and_strip(tool, real_sandbox, tmp_path, call):
    plugin, edited = real_sandbox / "lib/libpjrt_cuda.so", tmp_path / "plugin.so"
    edits = elf.Edits(
        add_rpath=[LONG_PATH, str(plugin.parent)], rename_dynamic_symbols={"GetPjrtApi": "Renamed"}
    )
    try:
        elf.apply(plugin, edits, edited)
        assert file_header(edited).e_phnum == file_header(plugin).e_phnum
        run(tool, edited)
        old, new = call(edited, "GetPjrtApi", "Renamed")
        assert old == "none"
        assert int(new) != 0
    finally:
        edited.unlink(missing_ok=True)
