"""The rules, as another module uses them."""

import json
import os
import re

import pytest

from gpu_sandbox import elf
from tests.support import compile_c, run, shared_library

pytestmark = pytest.mark.bazel

LOADS = "".join(
    f'load("@rules_gpu_sandbox//rules:{name}.bzl", "{name}")\n'
    for name in ("cc_import", "copy_to_directory", "cuda_kernels", "patchelf", "sandbox_test")
)
LOADS += 'load("@rules_cc//cc:cc_library.bzl", "cc_library")\n'
CAPABILITIES = "--@rules_gpu_sandbox//runtimes/cuda:capabilities"


def test_patchelf_makes_every_edit_and_fetches_no_cuda(workspace):
    here = workspace.write(
        "edits/BUILD",
        LOADS
        + """
patchelf(
    name = "all",
    shared_library = "libin.so",
    soname = "libout.so.2",
    add_needed = ["libadded.so"],
    remove_needed = ["libm.so.6"],
    replace_needed = {"libc.so.6": "libc2.so.6"},
    rename_dynamic_symbols = {"answer": "renamed"},
    set_rpath = "$ORIGIN:/drop",
    add_rpath = ["it's $(text) `too`"],
    remove_rpath = ["/drop"],
    execstack = "clear",
)
patchelf(name = "runpath", src = "libin.so", set_rpath = "$ORIGIN", use_runpath = True)
patchelf(name = "cleared", src = "libin.so", clear_rpath = True)
patchelf(name = "none", src = "libin.so")
patchelf(name = "program", src = "main", interpreter = "/opt/ld.so")
cc_import(name = "imported", shared_library = "libin.so", set_rpath = "$ORIGIN")
copy_to_directory(name = "tree", srcs = [":all"])
""",
    ).parent
    library = shared_library(
        here / "libin.so", "int answer;", "-lm", "-Wl,-z,execstack,-rpath,/old"
    )
    compile_c(here / "main", "int main(void) {}")
    workspace.bazel("build", "//edits:all", "//edits:*")

    out = workspace.path / "bazel-bin/edits"
    facts = elf.read(out / "tree/all/libout.so.2")
    assert (facts.soname, facts.needed) == ("libout.so.2", ("libadded.so", "libc2.so.6"))
    assert (facts.rpath, facts.runpath, facts.execstack) == (
        "$ORIGIN:it's $(text) `too`",
        None,
        False,
    )
    assert "renamed" in run("nm", "-D", out / "all/libout.so.2").stdout
    assert (out / "all.checked").exists()
    assert elf.read(out / "runpath/libin.so").runpath == "$ORIGIN"
    assert elf.read(out / "cleared/libin.so").runpath is None
    assert elf.read(out / "program/main").interpreter == "/opt/ld.so"
    assert (out / "none/libin.so").read_bytes() == library.read_bytes()
    fetched = os.listdir(workspace.output_base / "external")
    assert [name for name in fetched if name.endswith(("x86_64", "aarch64"))] == []


def test_mistakes_are_explained(workspace):
    workspace.write("wrong/libscript.so", "INPUT(libc.so.6)\n")
    workspace.write(
        "wrong/BUILD",
        LOADS
        + """
patchelf(name = "nothing")
patchelf(name = "slash", src = "libscript.so", soname = "../x")
patchelf(name = "script", src = "libscript.so", soname = "libx.so")
cuda_kernels(name = "volta", srcs = ["k.cu"], capabilities = ["sm_70"])
cuda_kernels(name = "empty", srcs = ["k.cu"], capabilities = [])
""",
    )
    said = workspace.fails("build", "--keep_going", "//wrong:all")
    assert "name the file to edit" in said and 'the soname "../x" is no file name' in said
    assert "wrong/libscript.so: is a linker script" in said
    assert "CUDA 13.0 cannot build sm_70 (Volta)" in said and "there is nothing to build" in said


def test_sandbox_test_fails_on_an_incomplete_sandbox(workspace):
    workspace.write(
        "hand/BUILD",
        LOADS
        + """
copy_to_directory(name = "dir", srcs = ["lib/libpjrt_cuda.so"])
sandbox_test(name = "test", sandbox = ":dir")
""",
    )
    shared_library(workspace.path / "hand/lib/libpjrt_cuda.so")
    result = workspace.bazel("test", "//hand:test", check=False)
    assert result.returncode == 3 and "bin/ptxas: is missing" in result.stdout


def images(workspace, target, *flags):
    found = workspace.bazel("cquery", "--output=files", "--output_groups=images", *flags, target)
    return sorted(path.rpartition("/")[2] for path in found.stdout.split())


def test_kernels_follow_their_headers(workspace):
    workspace.write(
        "k/BUILD",
        LOADS
        + """
cc_library(name = "dep", hdrs = ["inc/dep.h"], includes = ["inc"], defines = ["SCALE=3"])
cuda_kernels(name = "k", srcs = ["k.cu"], hdrs = ["own.h"], deps = [":dep"], capabilities = ["9.0"])
""",
    )
    workspace.write(
        "k/k.cu",
        '#include "k/own.h"\n#include <dep.h>\n#include <cuda_fp16.h>\n'
        "__global__ void k(int *out) { *out = OWN * SCALE + DEP; }",
    )
    for own, dep in [(1000, 1), (2000, 1), (2000, 2)]:
        workspace.write("k/own.h", f"#define OWN {own}\n")
        workspace.write("k/inc/dep.h", f"#define DEP {dep}\n")
        workspace.bazel("build", "--output_groups=+images", "//k")
        assert (
            f", {own * 3 + dep};"
            in (workspace.path / "bazel-bin/k/k.images/k.compute_90.ptx").read_text()
        )


def test_an_image_does_not_depend_on_where_its_source_is(workspace):
    workspace.write(
        "same/BUILD", LOADS + 'cuda_kernels(name = "k", srcs = ["k.cu"], capabilities = ["9.0"])'
    )
    link, built = workspace.path / "same/k.cu", set()
    for place in ("here", "there"):
        # The comment makes Bazel compile it again.
        text = (
            f"namespace {{ __global__ void k() {{}} }}\nvoid use() {{ k<<<1, 1>>>(); }} // {place}"
        )
        link.unlink(missing_ok=True)
        link.symlink_to(workspace.write(f"{place}/k.cu", text))
        assert (
            "Compiling same/k.cu"
            in workspace.bazel("build", "-s", "--output_groups=images", "//same:k").stderr
        )
        built.add((workspace.path / "bazel-bin/same/k.images/k.sm_90.cubin").read_bytes())
    assert len(built) == 1 and b"_GLOBAL__N_" in built.pop()


def test_nvcc_keeps_its_temporary_files_beside_the_image(workspace):
    """Sandboxed actions share their process ID and may share /tmp, so the names would collide."""
    workspace.write("temp/my k.cu", "__global__ void k() {}")
    workspace.write(
        "temp/BUILD",
        LOADS + 'cuda_kernels(name = "k", srcs = ["my k.cu"], capabilities = ["9.0"],'
        ' copts = ["--verbose"])',
    )
    said = workspace.bazel("build", "--output_groups=images", "//temp:k").stderr
    (folder,) = set(re.findall(r'([^\s"=]*)/tmpxft_', said))
    assert re.fullmatch(r"bazel-out/[^/]+/bin/temp/k\.images", folder)
    assert len(os.listdir(workspace.path / "bazel-bin/temp/k.images")) == 2


def test_the_flag_reaches_kernels_genrules_and_nccl_ep(workspace):
    workspace.write(
        "flag/BUILD",
        LOADS
        + """
cuda_kernels(name = "plain", srcs = ["k.cu"])
cc_library(name = "middle", deps = ["@rules_gpu_sandbox//runtimes/cuda:nccl_ep"])
cuda_kernels(name = "ep", srcs = ["k.cu"], deps = [":middle"])
genrule(
    name = "own",
    outs = ["flags"],
    cmd = "echo $(CUDA_GENCODE) > $@",
    toolchains = ["@rules_gpu_sandbox//runtimes/cuda:capabilities"],
)
""",
    )
    flag = f"{CAPABILITIES}=sm_90a,8.6"
    assert images(workspace, "//flag:plain", flag) == [
        "k.compute_86.ptx",
        "k.sm_86.cubin",
        "k.sm_90a.cubin",
    ]
    assert images(workspace, "//flag:ep", flag) == ["k.compute_90a.ptx", "k.sm_90a.cubin"]
    actions = json.loads(
        workspace.bazel("aquery", "--output=jsonproto", flag, "//flag:plain").stdout
    )
    assert [action["mnemonic"] for action in actions["actions"]].count("CudaCompile") == 3

    workspace.bazel("build", f"{CAPABILITIES}=8.0;9.0+PTX", "//flag:own")
    assert (workspace.path / "bazel-bin/flag/flags").read_text().split() == [
        "-gencode=arch=compute_80,code=sm_80",
        "-gencode=arch=compute_90,code=sm_90",
        "-gencode=arch=compute_90,code=compute_90",
    ]
    said = workspace.fails("build", f"{CAPABILITIES}=8.0;8.6", "//flag:ep")
    assert "NCCL EP needs compute capability 9.0 or higher, and the list has only 8.0, 8.6" in said
    assert "cannot build 6.1" in workspace.fails("build", f"{CAPABILITIES}=6.1", "//flag:own")
