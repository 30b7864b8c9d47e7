"""`rocm_sandbox` from another module: on a small fake ROCm, and in the wide matrix on Debian's."""

import json
import re
import shutil
import zipfile

import msgpack
import pytest

from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.packages.deb_lock import Lock, Package
from gpu_sandbox.spec.components import host_libraries
from tests.rocm import builders, real
from tests.rocm.builders import listing, put
from tests.rocm.loading import load, make_decoys
from tests.support import cli, run, shared_library
from tests.support.sandboxes import assert_same_tree

pytestmark = pytest.mark.bazel

FLAG = "--@rules_gpu_sandbox//runtimes/rocm:gpu_targets"
LOAD = 'load("@rules_gpu_sandbox//runtimes/rocm:defs.bzl", "rocm_sandbox")\n'
EXTENSION = 'rocm = use_extension("@rules_gpu_sandbox//runtimes/rocm:extensions.bzl", "rocm")\n'
TENSILE = "lib/rocblas/library"


def built(workspace, label, *flags):
    workspace.bazel("build", label, *flags)
    return (workspace.path / "bazel-bin" / label.lstrip("/").replace(":", "/")).resolve()


def copy_of(sandbox, target):
    run("cp", "-rL", sandbox, target)
    run("chmod", "-R", "u+w", target)
    return target


def problems(sandbox, *flags):
    result = cli("verify", sandbox, "--json", *flags, check=False)
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["problems"])
    return [f"{p['rule']} {p['path']}: {p['message']}" for p in report["problems"]]


def lock_of(mirror, tree, name):
    path = f"pool/main/f/fake/{name}_6.1+dfsg_amd64.deb"
    sha256 = sha256_of(builders.debian_package(mirror / path, tree, name))
    return Lock("trixie", "amd64", (Package(name, "1:6.1-2", path, sha256),)).to_bytes()


@pytest.fixture(scope="module")
def fake(workspace, tmp_path_factory):
    """The repositories @tree, @locked and @lost, which no mirror has."""
    folder = tmp_path_factory.mktemp("rocm")
    tree = builders.fake_rocm(folder / "rocm tréé")
    builders.fake_rocm(folder / "package/usr", "lib/x86_64-linux-gnu")
    put(workspace.path / "locked.json", lock_of(folder / "mirror", folder / "package", "fake-rocm"))
    put(workspace.path / "lost.json", lock_of(folder / "elsewhere", folder / "package", "lost"))
    shared_library(
        workspace.path / "fake/plugin.so",
        "#include <dlfcn.h>\nint hip(void);\n"
        "int GetPjrtApi(void) {"
        ' int (*blas)(void) = dlsym(dlopen("librocblas.so", RTLD_NOW), "blas");'
        " return hip() + blas(); }",
        tree / "lib/libamdhip64.so.6",
    )
    put(workspace.path / "fake/ck/mine.co", builders.code_object("gfx1100"))
    workspace.module(
        f'{EXTENSION}rocm.debian(mirrors = ["file://{folder}/empty", "file://{folder}/mirror/"],'
        " use_apt = False)\n"
        f'rocm.source(name = "tree", paths = ["{tree}"])\n'
        'rocm.source(name = "locked", lock = "//:locked.json")\n'
        'rocm.source(name = "lost", lock = "//:lost.json")\n'
        'use_repo(rocm, "locked", "lost", "tree")\n'
    )
    workspace.write("BUILD.bazel", "")
    workspace.write(
        "fake/BUILD.bazel",
        LOAD + 'rocm_sandbox(name = "tree", source = "@tree", plugin = "plugin.so",'
        ' extra_srcs = ["ck/mine.co"])\n'
        'rocm_sandbox(name = "locked", source = "@locked", gpu_targets = ["gfx90a:xnack-"],'
        ' without = ["development"], cacheable = True)\n'
        'rocm_sandbox(name = "plugin", source = "@tree", plugin = "plugin.so",'
        ' gpu_targets = ["gfx1030"])\n'
        'rocm_sandbox(name = "lost", source = "@lost")\n',
    )
    return tree


@pytest.fixture(scope="module")
def pruned(workspace, fake, tmp_path_factory):
    sandbox = built(workspace, "//fake:tree", f"{FLAG}=gfx1030,gfx942")
    return copy_of(sandbox, tmp_path_factory.mktemp("moved") / "a sandbox")


def test_the_flag_prunes_a_tree_and_the_manifest_says_what_changed(pruned):
    assert [name for name in listing(pruned) if name.endswith("co")] == [
        f"{TENSILE}/Kernels.so-000-gfx1030.hsaco",
        f"{TENSILE}/TensileLibrary_gfx1030.co",
        "share/aiter/a.co",
    ]
    assert problems(pruned, "--hashes") == []
    manifest = json.loads((pruned / "manifest.json").read_text())
    edits = {path: entry["edits"] for path, entry in manifest["files"].items() if entry["edits"]}
    assert edits.pop(f"{TENSILE}/TensileLibrary.dat") == {"gpu_targets": ["gfx942", "gfx1030"]}
    assert edits.pop("lib/cmake/rocblas/rocblas-config.cmake") == {"relocated": True}
    assert sorted(edits) == [
        "lib/libamdhip64.so.6",
        "lib/libpjrt_rocm.so",
        "lib/librocblas.so.4",
        "lib/rocfft/1.0/helper",
    ]
    assert manifest["runtime_version"] == "6.1.0-82"


def test_the_plugin_and_what_it_opens_come_from_the_sandbox(pruned, tmp_path):
    calls = (
        f'int (*api)(void) = function("{pruned}/lib/libpjrt_rocm.so", "GetPjrtApi");'
        f'void *(*comgr)(void) = function("{pruned}/lib/libamdhip64.so.6", "comgr");'
        'printf("%d %d\\n", api(), comgr() != NULL);'
    )
    decoys = make_decoys(pruned, tmp_path / "decoys")
    for name in ("librocblas.so", "libamd_comgr.so"):
        shared_library(decoys / name)
    answer, mapped = load(tmp_path, calls, search=[decoys])
    assert answer == "12 1"
    assert {path.parent for path in mapped if path.name not in host_libraries()} == {pruned / "lib"}


def test_a_helper_program_finds_the_sandboxs_libraries(pruned, tmp_path):
    run(pruned / "lib/rocfft/1.0/helper", env={"LD_LIBRARY_PATH": make_decoys(pruned, tmp_path)})


def test_run_points_rocm_at_the_sandbox(pruned):
    lines = cli("run", pruned, "--", "env").stdout.splitlines()
    assert f"ROCBLAS_TENSILE_LIBPATH={pruned}/{TENSILE}" in lines and f"ROCM_PATH={pruned}" in lines


def test_verify_reports_lost_kernels_and_left_prefixes_together(pruned, tmp_path):
    broken = copy_of(pruned, tmp_path / "broken")
    (broken / "manifest.json").unlink()
    (broken / TENSILE / "Kernels.so-000-gfx1030.hsaco").unlink()
    put(broken / "lib/pkgconfig/hip.pc", "# hip\nprefix=/opt/rocm-6.1.0\n")
    prefix, kernel = problems(broken)
    assert "lib/pkgconfig/hip.pc: line 2 has the absolute path /opt/rocm-6.1.0" in prefix
    assert "no code object for gfx1030 has the kernel of solution 9: k9" in kernel


def test_a_pruned_sandbox_still_verifies(pruned, tmp_path):
    cli("prune", pruned, "--out", tmp_path / "smaller", "--gpu-targets", "gfx1030")
    assert not (tmp_path / "smaller/share").exists()
    assert problems(tmp_path / "smaller", "--hashes") == []


def test_a_target_with_no_kernels_fails_the_build(workspace, fake):
    said = workspace.fails("build", "//fake:tree", f"{FLAG}=gfx906")
    assert "has no kernels for gfx906. Choose from gfx90a, " in said


def test_by_default_all_targets_stay_and_new_files_are_noticed(workspace, fake):
    assert len(listing(built(workspace, "//fake:tree") / TENSILE)) == 7
    put(fake / "share/aiter/b.co", builders.code_object("gfx906"))
    assert listing(built(workspace, "//fake:tree") / "share/aiter") == ["a.co", "b.co"]


def test_locked_packages_come_from_the_first_mirror_that_has_them(workspace, fake):
    sandbox = built(workspace, "//fake:locked")
    assert listing(sandbox / TENSILE) == [
        "Kernels.so-000-gfx90a-xnack-.hsaco",
        "TensileLibrary.dat",
        "TensileLibrary_gfx90a.co",
    ]
    assert not (sandbox / "include").exists()
    (package,) = json.loads((sandbox / "manifest.json").read_text())["components"]["hip"][
        "packages"
    ]
    assert (package["name"], package["version"]) == ("fake-rocm", "1:6.1-2")


def test_assemble_gives_the_same_tree(workspace, fake, tmp_path):
    mirror = fake.parent / "mirror"
    for name, arguments in {
        "plugin": [
            "--source",
            fake,
            "--plugin",
            workspace.path / "fake/plugin.so",
            "--gpu-targets",
            "gfx1030",
        ],
        "locked": [
            "--lock",
            workspace.path / "locked.json",
            "--mirror",
            mirror.as_uri(),
            "--gpu-targets",
            "gfx90a:xnack-",
            "--without",
            "development",
        ],
    }.items():
        cli("assemble", "--runtime", "rocm", *arguments, "--out", tmp_path / name)
        assert_same_tree(built(workspace, f"//fake:{name}"), tmp_path / name)


def test_a_repository_offers_its_headers_and_libraries(workspace, fake):
    workspace.write("c/user.c", "#include <rocblas/rocblas.h>\nint user(void) { return blas(); }\n")
    workspace.write(
        "c/BUILD.bazel",
        'load("@rules_cc//cc:cc_library.bzl", "cc_library")\n'
        'cc_library(name = "user", srcs = ["user.c"], deps = ["@tree//:headers"])\n',
    )
    said = workspace.bazel("build", "//c:user", "@tree//:so_files", "--show_result=9").stderr
    assert "libuser.a" in said and "patched/lib/librocblas.so.4" in said


def test_a_package_on_no_mirror_names_the_attribute(workspace, fake):
    said = workspace.fails("build", "//fake:lost")
    assert "lost_6.1+dfsg_amd64.deb: is not on file://" in said
    assert "rocm.debian(mirrors = [...])" in said and "snapshot archive" in said


def test_nothing_of_rocm_is_fetched_for_other_targets(workspace, fake):
    workspace.bazel("build", "@rules_gpu_sandbox//runtimes/rocm/...")
    assert not list((workspace.output_base / "external").glob("*rocm_debian"))


@pytest.fixture(scope="module")
def debian(workspace, tmp_path_factory):
    """The real sandbox for gfx1030, moved. The tests of the fake ROCm must come before."""
    workspace.module()
    workspace.bazel("build", "@rules_gpu_sandbox//runtimes/rocm:sandbox", f"{FLAG}=gfx1030")
    (sandbox,) = (workspace.path / "bazel-bin/external").glob("*/runtimes/rocm/sandbox")
    moved = copy_of(sandbox, tmp_path_factory.mktemp("debian") / "moved here")
    yield moved
    shutil.rmtree(moved)


@pytest.mark.wide
@pytest.mark.parametrize("through_shim", [True, False])
def test_real_hip_and_rocblas_load_among_decoys(debian, tmp_path, through_shim):
    root = real.current(tmp_path / "root", "trixie", "libc6", "libgcc-s1", "libstdc++6")
    glibc = root / "usr/lib/x86_64-linux-gnu"
    hip, blas = "libamdhip64.so", "librocblas.so"
    if not through_shim:
        hip, blas = f"{debian}/lib/{hip}.5", f"{debian}/lib/{blas}.0"
    calls = (
        f'int (*blas)(char *, size_t) = function("{blas}", "rocblas_get_version_string");'
        f'int (*hip)(int *) = function("{hip}", "hipRuntimeGetVersion");'
        "char text[99]; int number = 0, failed = blas(text, sizeof text) | hip(&number);"
        'printf("%d %d %s\\n", failed, number, text);'
    )
    answer, mapped = load(
        tmp_path,
        calls,
        *([debian / "lib/libzmlxrocm.so.0"] if through_shim else []),
        search=[make_decoys(debian, tmp_path / "decoys"), glibc],
        loader=glibc / "ld-linux-x86-64.so.2",
    )
    assert re.fullmatch(r"0 507\d{5} 2\.47\.0\.\S*", answer)
    assert {path.parent for path in mapped} == {debian / "lib", glibc}
    unused = {path.name for path in {*(debian / "lib").glob("*.so*")} - mapped}
    assert unused == {"libgpu_sandbox.so.0", "libgpu_sandbox_audit.so", "libgpu_sandbox_trace.so"}


@pytest.mark.wide
def test_real_tensile_data_is_small_and_a_removed_solution_is_caught(debian, tmp_path):
    assert sum(path.stat().st_size for path in (debian / TENSILE).iterdir()) < 230e6
    assert problems(debian, "--hashes") == []
    broken = copy_of(debian, tmp_path / "broken")
    (broken / "manifest.json").unlink()
    index = builders.decoded(broken / TENSILE / "TensileLibrary.dat")
    number = index["solutions"].pop(1234)["index"]
    put(broken / TENSILE / "TensileLibrary.dat", msgpack.packb(index))
    (found,) = problems(broken)
    assert f"refers to solution {number}, which it does not hold" in found
    shutil.rmtree(broken)


@pytest.mark.wide
def test_assemble_gives_the_same_real_tree(debian, tmp_path):
    cli("assemble", "--runtime", "rocm", "--gpu-targets", "gfx1030", "--out", tmp_path / "out")
    run("chmod", "-R", "u+w", tmp_path / "out")  # As `debian` is.
    assert_same_tree(debian, tmp_path / "out")
    shutil.rmtree(tmp_path / "out")


@pytest.mark.wide
def test_cmake_finds_the_real_rocblas_in_the_moved_sandbox(debian, tmp_path):
    put(
        tmp_path / "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(user CXX)\n"
        "find_package(rocblas REQUIRED CONFIG)\nforeach(each roc::rocblas hip::amdhip64)\n"
        "get_target_property(at ${each} LOCATION)\nfile(REAL_PATH ${at} at)\n"
        'message("${at}")\nendforeach()\n',
    )
    said = run(
        "cmake", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={debian}"
    ).stderr
    assert f"{debian}/lib/librocblas.so.0\n{debian}/lib/libamdhip64.so.5\n" in said


@pytest.mark.wide
def test_real_plugin_lacks_exactly_the_libraries_of_rocm_6(workspace, debian):
    plugin = workspace.path / "jax/plugin.so"
    with zipfile.ZipFile(real.wheel("jax-rocm60-pjrt", "0.5.0")) as wheel:
        put(plugin, wheel.read("jax_plugins/xla_rocm60/xla_rocm_plugin.so"))
    workspace.write("jax/BUILD.bazel", LOAD + 'rocm_sandbox(name = "rocm", plugin = "plugin.so")\n')
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", plugin).stdout)
    missing = sorted(set(needed) - set(listing(debian / "lib")) - set(host_libraries()))
    assert len(missing) == 7

    assert "7 problems" in workspace.fails("build", "//jax:rocm", f"{FLAG}=gfx1030")
    found = problems(built(workspace, "//jax:rocm", f"{FLAG}=gfx1030", "--norun_validations"))
    assert sorted(each.partition(",")[0] for each in found) == [
        f"missing-library lib/libpjrt_rocm.so: needs {name}" for name in missing
    ]
