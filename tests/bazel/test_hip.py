"""Building HIP and Composable Kernel from source, starting from copies of the example modules."""

import json
import re
import shutil

import pytest

from tests.rocm import builders
from tests.rocm.builders import unbundled
from tests.support import ROOT, run

pytestmark = [pytest.mark.bazel, pytest.mark.real]

FLAG = "--@rules_gpu_sandbox//runtimes/rocm:gpu_targets"
EXTENSION = 'rocm = use_extension("@rules_gpu_sandbox//runtimes/rocm:extensions.bzl", "rocm")\n'
SANDBOX = 'load("@rules_gpu_sandbox//runtimes/rocm:defs.bzl", "rocm_sandbox")\n'
KERNELS = 'load("@rules_gpu_sandbox//rules:hip_kernels.bzl", "hip_kernels")\n'


@pytest.fixture(scope="module", autouse=True)
def own_rocm(workspace, tmp_path_factory):
    """The repository @own, of a fake ROCm."""
    tree = builders.fake_rocm(tmp_path_factory.mktemp("rocm") / "usr")
    source = f'rocm.source(name = "own", paths = ["{tree}"])\n'
    workspace.module(EXTENSION + source + 'use_repo(rocm, "own", "composable_kernel")\n')
    return tree


def copy_example(workspace, name, package=""):
    for file in (ROOT / "examples" / name).glob("[!.]*.*"):
        if not file.name.startswith("MODULE"):
            workspace.write(f"{package}{file.name}", file.read_text())
    return workspace.path / "bazel-bin" / package


def target_and_kernels(code_object):
    """As LLVM reads them from the object's metadata."""
    notes = run("llvm-readelf", "--notes", code_object).stdout
    target = re.search(r"amdhsa\.target: +'?amdgcn-amd-amdhsa--([^\s']+)", notes)[1]
    return target, re.findall(r"\.symbol: +(\S+)\.kd", notes)


def compilations(workspace, label, *flags):
    query = f"mnemonic(HipCompile, {label})"
    return json.loads(workspace.bazel("aquery", "--output=jsonproto", query, *flags).stdout)[
        "actions"
    ]


def test_the_example_has_one_code_object_for_each_gpu(workspace):
    built = copy_example(workspace, "hip_kernels")
    workspace.bazel("build", "--output_groups=+images", "//:kernels", "//:which")
    for gpu, device in [("gfx90a", "gfx90a:sramecc+:xnack-"), ("gfx1100", "gfx1100")]:
        image = built / f"kernels.images/saxpy.{gpu}.co"
        assert target_and_kernels(image) == (gpu, ["saxpy"])
        assert image.read_bytes() in (built / "which").read_bytes()
        assert run(built / "which", device).stdout == f"{gpu}, {image.stat().st_size} bytes\n"
    assert not list(workspace.output_base.glob("external/*composable_kernel"))


def test_the_compiler_opens_no_header_or_library_of_the_host(workspace, tmp_path):
    copy_example(workspace, "hip_kernels")
    workspace.bazel("build", "//:kernels")
    *command, _, source = compilations(workspace, "//:kernels")[0]["arguments"]
    trace = ["strace", "-f", "--seccomp-bpf", "-z", "-e", "trace=openat", "-o", tmp_path / "trace"]
    root = workspace.output_base / "execroot/_main"
    run(*trace, *command, tmp_path / "again.co", source, cwd=root)
    opened = set(re.findall(r'"([^"]+)"', (tmp_path / "trace").read_text()))
    assert [path for path in opened if path.endswith("sysroot/usr/include/stdlib.h")]
    from_host = [p for p in opened if p.startswith(("/usr", "/lib", "/opt"))]
    # The wrapper's shell is the host's, and Clang asks which distribution this is.
    assert [p for p in from_host if not p.endswith(("/libc.so.6", "os-release"))] == []


def test_a_sandbox_is_compressed_only_where_its_runtime_can_read_that(workspace, own_rocm):
    workspace.write(
        "box/BUILD", SANDBOX + 'rocm_sandbox(name = "box", source = "@own", compress = True)'
    )
    assert "is older than HIP 6.2" in workspace.fails("build", "//box")
    builders.pretend_new_enough(own_rocm)
    workspace.bazel("build", "//box")
    code = workspace.path / "bazel-bin/box/box/share/aiter/a.co"
    assert unbundled(code, "gfx942") == builders.code_object("gfx942")


def test_the_flag_chooses_targets_with_features_and_generic_ones(workspace):
    workspace.write(
        "flag/k.hip", 'extern "C" __attribute__((global)) void k(int *out) { *out = 1; }'
    )
    workspace.write("flag/BUILD", KERNELS + 'hip_kernels(name = "k", srcs = ["k.hip"])')
    workspace.bazel(
        "build", "--output_groups=images", "//flag:k", f"{FLAG}=GFX942-xnack-;gfx11-generic"
    )
    images = sorted((workspace.path / "bazel-bin/flag/k.images").iterdir())
    assert [target_and_kernels(each) for each in images] == [
        ("gfx11-generic", ["k"]),
        ("gfx942:xnack-", ["k"]),
    ]


def test_an_unknown_target_fails_at_analysis_by_name(workspace):
    wrong = {
        "gfx9000": "does not know the GPU target",
        "gfx90a:xnack": "unknown or repeated feature",
    }
    workspace.write("wrong/k.hip", "")
    for target, cause in wrong.items():
        rule = f'hip_kernels(name = "k", srcs = ["k.hip"], gpu_targets = ["{target}"])'
        workspace.write("wrong/BUILD", KERNELS + rule)
        said = workspace.fails("build", "--nobuild", "//wrong:k")
        assert cause in said and f'"{target}"' in said


def check_install(workspace, tmp_path):
    """A moved sandbox gives CMake the library and its headers."""
    rules = 'load("@rules_gpu_sandbox//rules:composable_kernel.bzl", "composable_kernel_install")\n'
    targets = (
        'composable_kernel_install(name = "ck", library = ":gemm_add")\n'
        'rocm_sandbox(name = "box", source = "@own", extra_srcs = [":ck"])\n'
    )
    text = (workspace.path / "ck/BUILD.bazel").read_text()
    workspace.write("ck/BUILD.bazel", SANDBOX + rules + text + targets)
    workspace.bazel("build", "//ck:box")
    moved = shutil.copytree(workspace.path / "bazel-bin/ck/box", tmp_path / "moved")
    builders.put(
        tmp_path / "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(user NONE)\n"
        "find_package(composable_kernel REQUIRED)\n"
        "foreach(name IMPORTED_LOCATION INTERFACE_INCLUDE_DIRECTORIES)\n"
        "  get_target_property(value composable_kernel::device_operations ${name})\n"
        '  message("${value}")\n'
        "endforeach()\n",
    )
    said = run("cmake", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={moved}").stderr
    assert said.split() == [f"{moved}/lib/libcomposable_kernel.a", f"{moved}/include"]
    assert "T _ZN2ck" in run("nm", moved / "lib/libcomposable_kernel.a").stdout
    for header in ("config.h", "ck.hpp", "library/tensor_operation_instance/gpu/gemm_add.hpp"):
        assert (moved / "include/ck" / header).is_file()


@pytest.mark.wide
def test_composable_kernel_lists_the_instances_that_were_built(workspace, tmp_path):
    built = copy_example(workspace, "composable_kernel", "ck/")
    workspace.bazel("build", "--output_groups=+images", "//ck:gemm_add", "//ck:list")
    (image,) = (built / "gemm_add.images").rglob("*.co")
    target, kernels = target_and_kernels(image)
    lines = run(built / "list").stdout.splitlines()
    assert (
        len([line for line in lines if line.startswith("DeviceGemmMultipleD_Xdl_CShuffle<")]) == 4
    )
    # The host code asks for just the kernels that the device code has.
    registered = {line.split()[1] for line in lines if line.startswith("registered ")}
    assert target == "gfx942" and registered == {"__CLANG_OFFLOAD_BUNDLE__", *kernels}
    (bundle,) = (built / "gemm_add.objects").rglob("*.hipfb")
    assert unbundled(bundle, "gfx942") == image.read_bytes()

    check_install(workspace, tmp_path)

    def keys():
        return {action["actionKey"] for action in compilations(workspace, "//ck:gemm_add")}

    before, text = keys(), (workspace.path / "ck/BUILD.bazel").read_text()
    workspace.write("ck/BUILD.bazel", text.replace('["gfx942"]', '["gfx942", "gfx90a"]'))
    assert before < keys() and len(keys() - before) == 1
    workspace.write("ck/BUILD.bazel", text.replace('_f16"]', '_f16", "bf16_i8_bf16_bf16"]'))
    assert before < keys() and len(keys() - before) == 2
    for old, new, message in [
        ('["gemm_add"]', '["gemm_ad"]', 'no operation "gemm_ad"'),
        ("mk_kn_mn_mn", "km_kn", '"km_kn" in `layouts`'),
        ("gfx942", "gfx1030", "none of these instance files is for gfx1030"),
    ]:
        workspace.write("ck/BUILD.bazel", text.replace(old, new))
        assert message in workspace.fails("build", "--nobuild", "//ck:gemm_add")


@pytest.mark.wide
def test_a_users_own_rocm_stands_in(workspace, tmp_path):
    """The tree has the host's Clang, with the locked HIP headers and device libraries."""
    built = copy_example(workspace, "hip_kernels")
    workspace.bazel("build", "--nobuild", "//:kernels")
    (locked,) = workspace.output_base.glob("external/*hip_compiler")
    for part in ("amdgcn", "include", "share"):
        shutil.copytree(locked / part, tmp_path / part)
    module = (workspace.path / "MODULE.bazel").read_text()
    workspace.write("MODULE.bazel", module + f'rocm.compiler(path = "{tmp_path}")')
    try:
        assert "has no llvm/bin/clang" in workspace.fails("build", "//:kernels")
        (tmp_path / "llvm").symlink_to("/usr/lib/llvm-19")
        workspace.bazel("build", "--output_groups=images", "//:kernels")
        assert not (locked / "sysroot").exists()
        assert target_and_kernels(built / "kernels.images/saxpy.gfx90a.co") == ("gfx90a", ["saxpy"])
    finally:
        workspace.write("MODULE.bazel", module)
