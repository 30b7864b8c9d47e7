"""The actions of tensile_library, with the locked Tensile and compiler but without Bazel."""

import fcntl
import json
import re
import shutil
import subprocess
import sys

import pytest

from benchmarks import tensile_actions
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.resources import runtimes_dir
from gpu_sandbox.packages import deb_lock
from gpu_sandbox.vendors.rocm.generator import source
from tests.rocm.builders import decoded, put
from tests.rocm.generated import EXAMPLE, contents, kernels_by_gpu, names_in_index
from tests.rocm.real import DOWNLOADS
from tests.support import ROOT, cli, run

real = pytest.mark.real
TEXT = EXAMPLE.read_text()
ASSEMBLY_ONLY = TEXT.replace("    GlobalSplitU: 4\n", "")  # With no helper, it compiles no HIP.


def test_the_locked_source_is_that_of_the_locked_rocblas():
    def versions(lock, name):
        packages = deb_lock.read(runtimes_dir() / f"rocm/{lock}.lock.json").packages
        return {each.version.partition("+b")[0] for each in packages if each.name == name}

    assert versions("tensile", "rocblas") == versions("debian", "librocblas0") != set()


@pytest.fixture(scope="module")
def locked():
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    with open(DOWNLOADS / "tensile.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        tensile_actions.fetch("compiler", DOWNLOADS)
        return tensile_actions.fetch("tensile", DOWNLOADS)


@pytest.fixture(scope="module")
def root(locked, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensile") / "a root's folder"
    tensile_actions.install(folder, DOWNLOADS)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def build(root, tmp_path):
    """Builds logic files, given by name and contents. Returns the library and the notes."""

    def function(files, gpus=("gfx1030",), out="out", **options):
        paths = [tmp_path / name for name in files]
        for path, text in zip(paths, files.values(), strict=True):
            put(path, text)
        return tmp_path / out, tensile_actions.build(root, gpus, paths, tmp_path / out, **options)

    return function


def refusal(build, *arguments, **options):
    with pytest.raises(subprocess.CalledProcessError) as caught:
        build(*arguments, **options)
    assert "Traceback" not in caught.value.stderr
    return caught.value.stderr


@pytest.mark.wide
def test_debians_patches_are_applied_as_patch_applies_them(locked, root, tmp_path):
    logic = "library/src/blas3/Tensile/Logic/asm_full"
    tensile, rocblas, debian, _ = locked
    (tmp_path / "tensile").mkdir()
    run("tar", "xf", tensile, "--strip-components=1", "-C", tmp_path / "tensile")
    run("tar", "xf", rocblas, "--strip-components=1", "-C", tmp_path)
    run("tar", "xf", debian, "-C", tmp_path)
    for name in (tmp_path / "debian/patches/series").read_text().split():
        run("patch", "-p1", "--no-backup-if-mismatch", "-i", f"debian/patches/{name}", cwd=tmp_path)
    run("diff", "-r", tmp_path / logic, root / "logic")
    for file in (root / "python/Tensile").glob("*.py"):
        assert file.read_bytes() == (tmp_path / "tensile/Tensile" / file.name).read_bytes()
    run("rm", "-r", *tmp_path.iterdir())


@real
@pytest.mark.parametrize(
    "gpu",
    [
        pytest.param(f"gfx{each}", marks=[] if each == "1100" else pytest.mark.wide)
        for each in ("803", "900", "906", "908", "90a", "1010", "1030", "1100", "1101", "1102")
    ],
)
def test_the_locked_clang_can_do_what_tensile_expects_of_amds(root, gpu):
    script = f"print(json.dumps(Common.CACHED_ASM_CAPS[Common.gfxArch('{gpu}')]))"
    imports = "import json; from Tensile import Common; "
    expected = run(sys.executable, "-c", imports + script, cwd=root / "python").stdout
    (_, found), _ = json.loads(tensile_actions.capabilities(root, gpu).read_text())
    assert found == json.loads(expected)


@real
def test_the_same_bytes_come_of_other_paths_and_of_windows_text(build, root, tmp_path):
    first, notes = build({"a/tuned.yaml": TEXT}, out="first")
    assert notes == ""
    assert kernels_by_gpu(first) == {"gfx1030": {*names_in_index(first), "Cijk_S"}}
    moved = tmp_path / "moved"
    shutil.copytree(root, moved, symlinks=True, ignore=shutil.ignore_patterns("logic", "capabil*"))
    put(tmp_path / "b c/tuned.yaml", TEXT.replace("\n", "\r\n").encode("utf-16"))
    tensile_actions.build(moved, ["gfx1030"], [tmp_path / "b c/tuned.yaml"], tmp_path / "second")
    assert contents(first) == contents(tmp_path / "second")
    parts = (tmp_path / f"{name}.parts/gfx1030/0" for name in ("first", "second"))
    assert contents(next(parts)) == contents(next(parts))
    shutil.rmtree(moved)


@real
def test_nothing_of_the_hosts_is_run_or_read(root, tmp_path):
    """Python and the shell of the compiler's wrapper are the host's, and so are their libraries."""
    shutil.rmtree(root / "capabilities", ignore_errors=True)
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-z",
        "-e",
        "trace=openat,execve",
        "-o",
        tmp_path / "t",
    ]
    command = [sys.executable, "-m", "benchmarks.tensile_actions", root, "gfx1030"]
    run(*trace, *command, tmp_path / "out", EXAMPLE, env={"PYTHONPATH": f"{ROOT}/tools:{ROOT}"})
    calls = re.findall(r'(openat|execve)\((?:\w+, )?"([^"]+)"', (tmp_path / "t").read_text())
    programs = {path for call, path in calls if call == "execve"}
    assert f"{root}/llvm/bin/ld.lld" in programs
    assert {p for p in programs if not p.startswith(str(tmp_path.parent))} == {sys.executable}
    python = (sys.base_prefix + "/lib/python3", sys.prefix + "/lib/python3", "/usr/lib/locale/")
    from_host = {p for _, p in calls if p.startswith(("/usr", "/opt")) and not p.startswith(python)}
    assert {
        p for p in from_host if not re.search(r"os-release|gconv|locale|openssl|/python3[.\d]*$", p)
    } == set()


@real
def test_files_that_differ_in_a_rare_parameter_get_different_kernels(build):
    """Tensile's own names would be equal, and rocBLAS would launch whichever it loaded first."""
    rare = ASSEMBLY_ONLY.replace("DepthU: 16\n", "DepthU: 16\n    MaxOccupancy: 2\n")
    out, _ = build({"a/x.yaml": ASSEMBLY_ONLY, "b/x.yaml": rare.replace("1024", "2048")})
    names = names_in_index(out)
    assert len(set(names)) == 4 and ["_MO2_" in name for name in names] == [
        False,
        False,
        True,
        True,
    ]
    assert kernels_by_gpu(out) == {"gfx1030": set(names)}
    # One table has the rows of both files, and each row still leads to its own file's kernel.
    index = decoded(out / "TensileLibrary.dat")
    rows = re.findall(r"'key': \[(\d+), \d+, \d+\], 'index': (\d+)", str(index["library"]))
    assert rows == [("64", "1"), ("64", "3"), ("1024", "0"), ("2048", "2")]
    assert [each["index"] for each in index["solutions"]] == [0, 1, 2, 3]


@real
def test_two_kernels_of_one_name_are_refused_but_pythons_none_is_null(build):
    def with_accumulation(value):
        derived = f"    _GlobalAccumulation: {value}\n    _WorkspaceSizePerElemC: 0\n"
        text = ASSEMBLY_ONLY.replace("    DepthU:", derived + "    DepthU:")
        return {"a.yaml": ASSEMBLY_ONLY, "b.yaml": text}

    out, _ = build(with_accumulation("None"))
    assert len({path.read_bytes() for path in out.glob("*.co")}) == 1
    said = refusal(build, with_accumulation("SingleBuffer"), out="other")
    assert re.search(r"b.yaml: needs another kernel named Cijk_\S+ than \S+/a.yaml does", said)


@pytest.mark.wide
def test_a_file_serves_its_own_gpu_and_a_fallback_serves_all(build, root):
    fallback = (root / "logic/hip/hip_Cijk_Ailk_Bljk_SB.yaml").read_text()
    other = ASSEMBLY_ONLY.replace("gfx1030", "gfx1100")
    files = {"for gfx900.yaml": ASSEMBLY_ONLY, "any.yaml": fallback, "other.yaml": other}
    out, notes = build(files, gpus=["gfx1010", "gfx1030"])
    names = names_in_index(out)
    assert kernels_by_gpu(out) == {
        "gfx1010": {name for name in names if "_ISA000_" in name},
        "gfx1030": set(names),
    }
    assert re.fullmatch(r".*//lib leaves out \S+/other.yaml, which is for gfx1100\n", notes)
    pruned = out.with_name("pruned")
    cli("prune", out, "--out", pruned, "--gpu-targets", "gfx1010")
    assert kernels_by_gpu(pruned) == {"gfx1010": set(names_in_index(pruned))}


@real
def test_a_gpu_or_a_type_with_no_logic_file_fails_by_name(build):
    said = refusal(build, {"x.yaml": ASSEMBLY_ONLY.replace("gfx1030", "gfx1100")})
    assert "//lib: has no logic file for gfx1030" in said
    said = refusal(build, {"x.yaml": ASSEMBLY_ONLY}, out="b", data_types={"f32": [0], "f64": [1]})
    assert "//lib: has no logic file for f64 on gfx1030" in said


@real
def test_what_tensiles_tuning_would_reject_is_noted(build):
    _, notes = build({"x.yaml": ASSEMBLY_ONLY.replace("DepthU: 16", "DepthU: 8", 1)})
    assert "x.yaml: Tensile builds a solution that its tuning would reject: GlobalLoadV" in notes


@real
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (TEXT, "", "it has no solutions"),
        (TEXT, "name: config\n", "it has no solutions"),
        (TEXT, "\0\1", "unacceptable character"),
        (TEXT[TEXT.index("- [2, 3") :], "", "missing required fields"),
        ("[16, 16, 1]", "[16, 16, 1", "line 28, column"),
        ("- gfx1030", "- navi21", "'navi21' stands where a GPU"),
        ("4.36.0", "4.43.0", "is for Tensile 4.43.0, and this is 4.36.0"),
        ("  TotalIndices: 4\n", "", "'TotalIndices' is missing"),
        ("TransposeA: false", 'TransposeA: "false"', "TransposeA of the problem is 'false', not"),
        ("GlobalSplitU: 4", "GlobalSplitU:", "GlobalSplitU of solution 1 is None, not a number"),
        ("[1, 700.5]", "[2, 700.5]", "row 2 of its table"),
        ("[1, 700.5]", "[-1, 700.5]", "row 2 of its table"),
        ("[1, 700.5]", "[1, 700,5]", "row 2 of its table"),
        ("[64, 64, 1, 4096]", "[64, 64, 1, 4k]", "row 2 of its table"),
        ("[64, 64, 1, 4096]", "[64, 64, 1, 4,100]", "row 2 of its table"),
        ("ThreadTile: [4, 4]", "ThreadTile: [32, 32]", "its solution 0 cannot be built"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_damaged_logic_file_fails_by_name(build, tmp_path, old, new, cause):
    said = refusal(build, {"bad.yaml": TEXT.replace(old, new)})
    assert f"{tmp_path}/bad.yaml: " in said and cause in said


@real
def test_a_users_own_tensile_and_logic_files_stand_in(locked, root, tmp_path):
    own = shutil.copytree(root / "python/Tensile", tmp_path / "own/deep/Tensile")
    common = own / "Common.py"
    common.write_text(common.read_text().replace("(10,3,1), (11,0,0)", "(10,3,4), (11,0,0)", 1))
    put(tmp_path / "logic/sub/x.yaml", TEXT.replace("DataType: 0", "DataType: 4"))
    found = source.install(locked, tmp_path / "a", tmp_path / "own", tmp_path / "logic")
    assert "gfx1034" in found.gpus and "gfx1031" not in found.gpus
    assert found.logic == {"sub/x.yaml": ("gfx1030", 4)}

    with pytest.raises(GpuSandboxError, match="logic: has no Tensile/TensileCreateLibrary"):
        source.install(locked, tmp_path / "b", tmp_path / "logic", tmp_path / "logic")
    put(tmp_path / "logic/notes.yaml", "a: 1\n")
    with pytest.raises(GpuSandboxError, match=r"logic/notes\.yaml: is no logic file"):
        source.install(locked, tmp_path / "c", tmp_path / "own", tmp_path / "logic")
