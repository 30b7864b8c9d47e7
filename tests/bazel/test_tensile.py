"""tensile_library and rocm_sandbox(tensile = ...), starting from a copy of the example module."""

import json
import shutil

import pytest

from tests.rocm import builders
from tests.rocm.builders import listing, unbundled
from tests.rocm.generated import contents, kernels_by_gpu, launches, names_in_index
from tests.support import ROOT, cli, run, shared_library

pytestmark = [pytest.mark.bazel, pytest.mark.real]

FLAG = "--@rules_gpu_sandbox//runtimes/rocm:gpu_targets"
EXTENSION = 'rocm = use_extension("@rules_gpu_sandbox//runtimes/rocm:extensions.bzl", "rocm")\n'
EXAMPLE = (ROOT / "examples/tensile/BUILD.bazel").read_text()
TUNED = (ROOT / "examples/tensile/tuned.yaml").read_text()
LOADS = EXAMPLE.partition("\n\n")[0] + "\n"
FOLDER = "lib/rocblas/library"


@pytest.fixture(scope="module", autouse=True)
def fakes(workspace, tmp_path_factory):
    """Fake ROCms: @old and @new have rocBLAS 5.5's soname, and only @new reads compressed code."""
    text = EXTENSION + 'use_repo(rocm, "old", "new", "six")\n'
    for name in ("old", "new", "six"):
        tree = builders.fake_rocm(tmp_path_factory.mktemp(name) / "usr")
        if name == "new":
            builders.pretend_new_enough(tree)
        if name != "six":
            for each in tree.glob("lib/librocblas.so*"):
                each.unlink()
            shutil.rmtree(tree / "lib/cmake")
            shared_library(tree / "lib/librocblas.so.0", builders.NEW_ENOUGH)
        text += f'rocm.source(name = "{name}", paths = ["{tree}"])\n'
    workspace.module(text)
    workspace.write("BUILD.bazel", EXAMPLE)
    workspace.write("tuned.yaml", TUNED)


def library(workspace, package, more="", **attributes):
    """Write the target //package:k, and return where its folder will be."""
    fields = "".join(f", {key} = {json.dumps(value)}" for key, value in attributes.items())
    workspace.write(f"{package}/BUILD", LOADS + f'tensile_library(name = "k"{fields})\n' + more)
    return workspace.path / "bazel-bin" / package / "k"


def executed(workspace, *arguments):
    """Build, and return the progress message of each action of Tensile that ran."""
    said = workspace.bazel("build", "--subcommands", *arguments).stderr
    lines = [line for line in said.splitlines() if "mnemonic: Tensile" in line]
    return sorted(line.split("'")[1] for line in lines)


def test_tensile_is_fetched_only_when_used(workspace):
    workspace.write("plain/BUILD", LOADS + 'rocm_sandbox(name = "box", source = "@old")')
    workspace.bazel("build", "--nobuild", "//plain:box")
    assert not list(workspace.output_base.glob("external/*tensile"))
    workspace.bazel("build", "--nobuild", "//:kernels")
    assert list(workspace.output_base.glob("external/*tensile"))


def test_the_example_has_every_kernel_that_its_index_names(workspace):
    workspace.bazel("build", "//:kernels")
    built = workspace.path / "bazel-bin/kernels"
    assert listing(built) == [
        "Kernels_hip_Cijk_Ailk_Bljk_SB_gfx1030.hsaco",
        "Kernels_tuned_gfx1030.hsaco",
        "TensileLibrary.dat",
        "TensileLibrary_tuned_gfx1030.co",
    ]
    names = names_in_index(built)
    assert len(names) == 4 and kernels_by_gpu(built) == {"gfx1030": {*names, "Cijk_S"}}


def test_one_more_gpu_or_data_type_runs_only_its_own_actions(workspace):
    def build(gpus, data_types):
        logic = ["hip/hip_*_Ailk_Bljk_SB", "*_Ailk_Bljk_DB.yaml"][: len(data_types)]
        library(workspace, "grow", gpu_targets=gpus, data_types=data_types, logic=logic)
        ran = executed(workspace, "//grow:k")
        ran.remove("Writing the index of //grow:k")
        return [each.removeprefix("Generating the kernels of hip_Cijk_Ailk_Bljk_") for each in ran]

    workspace.bazel("build", "//:kernels")  # All targets share what it finds of the assembler.
    assert build(["gfx1030"], ["f32"]) == ["SB.yaml for gfx1030"]
    gpus = ["gfx1030", "GFX1010:xnack-"]
    assert build(gpus, ["f32"]) == ["SB.yaml for gfx1010", "Trying the assembler for gfx1010"]
    assert build(gpus, ["f32", "double"]) == ["DB.yaml for gfx1010", "DB.yaml for gfx1030"]
    built = workspace.path / "bazel-bin/grow/k"
    names = set(names_in_index(built))
    assert kernels_by_gpu(built) == {"gfx1010": names, "gfx1030": names}


def test_a_data_type_chooses_its_tuned_and_its_general_files(workspace):
    def chosen(*flags, **attributes):
        library(workspace, "choice", **attributes)
        query = ["--output=jsonproto", "mnemonic(TensileKernels, //choice:k)", *flags]
        actions = json.loads(workspace.bazel("aquery", *query).stdout)["actions"]
        return {
            each["arguments"][-1].split("k.parts/")[1].partition(".yaml")[0] for each in actions
        }

    expected = {
        f"gfx1030/rocblas/{family}/{family}_Cijk_{a}_{b}_SB{batch}"
        for family in ("navi21", "hip")
        for a in ("Ailk", "Alik")
        for b in ("Bjlk", "Bljk")
        for batch in ("", "_GB")
    }
    assert chosen(gpu_targets=["gfx1030"], data_types=["f32"]) == expected
    patterns = ["navi21_*_SB*", "navi31_*_SB*", "hip_*_SB*"]
    assert chosen(f"{FLAG}=gfx1030", logic=patterns) == expected


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"gpu_targets": ["gfx942"]}, 'Tensile does not know the GPU target "gfx942"'),
        ({"gpu_targets": ["gfx1031"]}, 'runs the kernels of gfx1030 on "gfx1031"'),
        ({"gpu_targets": []}, "name the GPUs to build for"),
        ({"data_types": ["f31"]}, '"f31" in `data_types` is no data type'),
        ({"logic": ["navi21_*_XB"]}, '"navi21_*_XB" in `logic` is no file of this package, and'),
        ({"logic": ["navi31_*"]}, "matches none of rocBLAS's logic files for gfx1030"),
        ({"logic": []}, "`logic` must be a list of patterns or files"),
        ({"logic": ["cut.yaml"]}, "wrong/cut.yaml: is a damaged logic file"),
    ],
)
def test_a_wrong_choice_fails_by_name(workspace, attributes, message):
    workspace.write("wrong/cut.yaml", TUNED[: len(TUNED) // 2])
    library(workspace, "wrong", **({"gpu_targets": ["gfx1030"]} | attributes))
    assert message in workspace.fails("build", "//wrong:k")


def sandbox(workspace, attributes):
    workspace.write(
        "BUILD.bazel", EXAMPLE.replace('name = "rocm",', f'name = "rocm", {attributes},')
    )
    return workspace.path / "bazel-bin/rocm"


def test_a_sandbox_ships_it_in_place_of_the_prebuilt_one_and_verifies_it(workspace, tmp_path):
    box = sandbox(workspace, 'source = "@old"')
    workspace.bazel("build", "//:rocm")
    assert contents(box / FOLDER) == contents(workspace.path / "bazel-bin/kernels")
    entry = json.loads((box / "manifest.json").read_text())["files"][f"{FOLDER}/TensileLibrary.dat"]
    assert (entry["component"], entry["edits"]) == ("rocblas", {"generated": True})

    broken = shutil.copytree(box, tmp_path / "broken")
    run("chmod", "-R", "u+w", broken)
    (broken / "manifest.json").unlink()
    (broken / FOLDER / "TensileLibrary_tuned_gfx1030.co").unlink()
    said = cli("verify", broken, code=1)
    assert "no code object for gfx1030 has the kernel of solution 0" in said.stdout + said.stderr


def test_it_is_compressed_where_the_runtime_can_read_that(workspace):
    box = sandbox(workspace, 'source = "@new"')
    workspace.bazel("build", "//:rocm")
    for plain in workspace.path.glob("bazel-bin/kernels/*co"):
        assert (box / FOLDER / plain.name).read_bytes().startswith(b"CCOB")
        assert unbundled(box / FOLDER / plain.name, "gfx1030") == plain.read_bytes()
    assert (box / "share/aiter/a.co").read_bytes() == builders.code_object("gfx942")


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ('source = "@six"', "and the sandbox has lib/librocblas.so.4"),
        ('source = "@old", without = ["rocblas"]', "has a `tensile`, but `without` leaves out"),
        ('source = "@old", gpu_targets = ["gfx1100"]', "has no kernels for gfx1100"),
    ],
)
def test_a_sandbox_that_cannot_use_it_fails(workspace, attributes, message):
    sandbox(workspace, attributes)
    try:
        assert message in workspace.fails("build", "//:rocm")
    finally:
        workspace.write("BUILD.bazel", EXAMPLE)


@pytest.mark.wide
def test_a_users_own_tensile_stands_in_and_is_watched(workspace, tmp_path):
    workspace.bazel("build", "//:kernels")
    expected = contents(workspace.path / "bazel-bin/kernels")
    (locked,) = workspace.output_base.glob("external/*tensile")
    own = shutil.copytree(locked / "python/Tensile", tmp_path / "Tensile")
    module = (workspace.path / "MODULE.bazel").read_text()
    workspace.write("MODULE.bazel", module + f'rocm.tensile(path = "{tmp_path}")')
    try:
        sandbox(workspace, 'source = "@six"')
        workspace.bazel("build", "//:rocm")
        assert contents(workspace.path / "bazel-bin/rocm" / FOLDER) == expected
        (own / "LibraryIO.py").write_text("import not_installed\n")
        assert "No module named 'not_installed'" in workspace.fails("build", "//:kernels")
    finally:
        workspace.write("MODULE.bazel", module)
        workspace.write("BUILD.bazel", EXAMPLE)


@pytest.mark.wide
def test_two_clean_builds_give_the_same_bytes(workspace):
    built = []
    for _ in range(2):
        workspace.bazel("clean")
        assert len(executed(workspace, "//:kernels")) == 4
        built.append(contents(workspace.path / "bazel-bin/kernels"))
    assert built[0] == built[1]


@pytest.mark.wide
def test_the_real_rocblas_launches_the_examples_kernels_on_a_fake_hip(workspace, tmp_path):
    workspace.bazel("build", "//:rocm")
    box = workspace.path / "bazel-bin/rocm"
    problems = [("NN", 1024, 1024, 1024), ("NN", 64, 64, 4096), ("TT", 64, 64, 64)]
    asked = launches(box / "lib", box / "include", problems, tmp_path)
    large, split, *_ = names_in_index(box / FOLDER)
    assert [line.split()[1].removesuffix(".kd") for line in asked] == [
        *(large, "0"),
        *("Cijk_S", split, "0"),
        "2",  # rocblas_status_not_implemented
    ]
