"""Trees and packages of several shapes become one layout."""

import shutil

import pytest

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.vendors.rocm.unpack import unpack
from tests.rocm.builders import debian_package, fake_rocm, listing, put
from tests.support import run, shared_library

LIBRARIES = ["libamd_comgr.so.2", "libamdhip64.so.6", "libhelper.so.3", "librocblas.so.4"]


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    root = tmp_path_factory.mktemp("staged")
    fake_rocm(root / "opt/rocm-6.1.0")
    return root


@pytest.fixture
def prefix(staged):
    return staged / "opt/rocm-6.1.0"


def pending_edits(part):
    return {path: file.pending_edits for path, file in part.files.items() if file.pending_edits}


def libraries(root):
    return sorted(path.name for path in (root / "lib").glob("*.so*"))


@pytest.mark.parametrize("shape", ["prefix", "root", "deb", "folder of debs", "tar"])
def test_every_shape_gives_the_same_files(tmp_path, staged, prefix, shape):
    source = {"prefix": prefix, "root": staged}.get(shape, tmp_path / "downloads/rocm.deb")
    if "deb" in shape:
        debian_package(source, shutil.copytree(staged, tmp_path / "copy", symlinks=True))
    elif shape == "tar":
        run("tar", "-czf", source := tmp_path / "rocm.tar.gz", "-C", prefix.parent, prefix.name)
    root = tmp_path / "root"
    components, _ = unpack([source.parent if "folder" in shape else source], root)

    assert libraries(root) == LIBRARIES
    assert len(listing(root / "lib/rocblas/library")) == 7
    assert (root / "amdgcn/bitcode/ocml.bc").read_text() == "BC"
    assert (root / "licenses/rocblas/rocblas/LICENSE.md").read_text() == "MIT\n"
    assert (root / "lib/cmake/rocblas/rocblas-config.cmake").read_text() == (
        'set(ROCBLAS_LIBRARY "${CMAKE_CURRENT_LIST_DIR}/../../librocblas.so.4")\n'
    )
    assert listing(root) == sorted(path for each in components.values() for path in each.files)
    assert components["hip"].version == ("1:6.1-2" if "deb" in shape else "6.1.0-82")
    assert pending_edits(components["rocblas"]) == {
        "lib/librocblas.so.4": {"rpath_tag": "rpath", "set_rpath": "$ORIGIN"}
    }
    assert pending_edits(components["hip"])["lib/libamdhip64.so.6"] == {
        "add_needed": ["libzmlxrocm.so.0"],
        "execstack": False,
        "rename_dynamic_symbols": {"dlopen": "zmlxrocm_dlopen"},
        "rpath_tag": "rpath",
        "set_rpath": "$ORIGIN",
    }
    assert pending_edits(components["rocfft"]) == {
        "lib/rocfft/1.0/helper": {"rpath_tag": "rpath", "set_rpath": "$ORIGIN/../.."}
    }
    assert pending_edits(components["system_libraries"]) == {}


def test_debians_folders(tmp_path):
    libdir = "lib/x86_64-linux-gnu"
    usr = fake_rocm(tmp_path / "usr", libdir)
    (usr / libdir / "rocblas/2.47.0").mkdir()
    (usr / libdir / "rocblas/library").rename(usr / libdir / "rocblas/2.47.0/library")
    unpack([usr], tmp_path / "root")
    assert libraries(tmp_path / "root") == LIBRARIES
    assert (tmp_path / "root/lib/rocblas/library/TensileLibrary.dat").exists()


def test_the_first_source_wins_and_later_ones_fill_gaps(tmp_path, prefix):
    shared_library(tmp_path / "more/librocblas.so.3")
    shared_library(tmp_path / "more/libhelper.so.2")
    helper = shared_library(tmp_path / "more/libhelper.so.3").rename(
        tmp_path / "more/libhelper-3.1.so"
    )
    put(tmp_path / "more/libhelper.so", "INPUT(libhelper.so.3)")
    unpack([prefix, tmp_path / "more"], tmp_path / "root", exclude=["lib/llvm"])
    assert libraries(tmp_path / "root") == LIBRARIES
    assert (tmp_path / "root/lib/libhelper.so.3").resolve() == helper


def test_data_adds_files_and_a_plugin_is_recognised(tmp_path, prefix):
    put(tmp_path / "more/share/aiter/table.csv", "x")
    put(tmp_path / "more/share/other/table.csv", "x")
    plugin = shared_library(tmp_path / "xla_rocm_plugin.so")
    components, _ = unpack([prefix, tmp_path / "more", plugin], tmp_path / "root", ["share/aiter"])
    assert listing(tmp_path / "root/share") == ["aiter/a.co", "aiter/table.csv"]
    assert list(pending_edits(components["libpjrt_rocm"])) == ["lib/libpjrt_rocm.so"]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("lib/libz.so.1", "x", "holds no ROCm library"),
        (
            "lib/librocblas.so.4",
            "version https://git-lfs.github.com/spec/v1",
            r"librocblas\.so\.4: ",
        ),
        ("include/a:b.h", "", "Leave it out with `exclude`"),
    ],
)
def test_unsuitable_trees(tmp_path, name, contents, message):
    put(tmp_path / "tree" / name, contents)
    with pytest.raises(GpuSandboxError, match=message):
        unpack([tmp_path / "tree"], tmp_path / "root")


def test_a_library_that_is_needed_by_its_link_name_is_needed_by_its_soname(tmp_path):
    link_name = shared_library(tmp_path / "build/libhipfftw.so")
    shared_library(tmp_path / "rocm/lib/libhipfftw.so.0")
    shared_library(tmp_path / "rocm/lib/libhipfft.so.0", "", link_name)
    components, _ = unpack([tmp_path / "rocm"], tmp_path / "root")
    edits = pending_edits(components["rocfft"])["lib/libhipfft.so.0"]
    assert edits["replace_needed"] == {"libhipfftw.so": "libhipfftw.so.0"}
