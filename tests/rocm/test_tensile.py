import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.vendors.rocm import folder, tensile_check, tensile_index
from gpu_sandbox.vendors.rocm.prune import prune
from gpu_sandbox.vendors.rocm.targets import parse_list
from tests.rocm.builders import (
    ANY,
    code_object,
    decoded,
    hardware,
    index,
    lazy_library,
    listing,
    matching,
    on,
    placeholder,
    put,
    single_file_library,
)


def pruned(source, targets):
    output = source.with_name("out")
    prune(source, output, parse_list([targets]))
    return output


def problems(path):
    return [f"{at}: {what}" for at, what in tensile_check.problems(folder.scan(path).files)]


@pytest.mark.parametrize(
    ("targets", "rows", "solutions", "code"),
    [
        ("gfx1030", [1, 3], [1, 2, 9], ["gfx1030.hsaco", "gfx1030.co"]),
        ("gfx1010", [3], [9], ["gfx1010.hsaco"]),
        ("gfx90a:xnack-", [0, 2, 3], [0, 3, 4, 9], ["gfx90a-xnack-.hsaco", "gfx90a.co"]),
        ("gfx90a", [0, 2, 3], [0, 3, 4, 9], ["xnack+.hsaco", "xnack-.hsaco", "gfx90a.co"]),
    ],
)
def test_a_single_index_keeps_its_rows_and_the_fallback(tmp_path, targets, rows, solutions, code):
    source = single_file_library(tmp_path / "in")
    output = pruned(source, targets)
    before, after = (decoded(each / "TensileLibrary.dat") for each in (source, output))
    assert after["library"] == {
        "type": "Hardware",
        "rows": [before["library"]["rows"][n] for n in rows],
    }
    assert after["solutions"] == [s for s in before["solutions"] if s["index"] in solutions]
    files = [name for name in listing(output) if not name.endswith(".dat")]
    assert all(name.endswith(end) for name, end in zip(files, code, strict=True))
    assert problems(source) == problems(output) == []


def test_the_lazy_layout_follows_placeholders_and_not_names(tmp_path):
    source = lazy_library(tmp_path / "in")
    output = pruned(source, "gfx1030")
    assert listing(output) == [
        "TensileLibrary_DD_gfx90a.co",
        "TensileLibrary_DD_gfx90a.dat",
        "TensileLibrary_SS_fallback.dat",
        "TensileLibrary_SS_fallback_gfx1030.hsaco",
        "TensileLibrary_lazy_gfx1030.dat",
    ]
    assert problems(source) == problems(output) == []


def test_one_root_with_placeholders_for_several_gpus(tmp_path):
    rows = [(on(gpu), placeholder(f"part{n}")) for n, gpu in enumerate(["gfx906", "gfx942"])]
    put(tmp_path / "in/TensileLibrary.dat", index(hardware(*rows)))
    for number, gpu in enumerate(["gfx906", "gfx942"]):
        put(tmp_path / f"in/part{number}.dat", index(matching(number), [number]))
        put(tmp_path / f"in/part{number}.co", code_object(gpu, [f"k{number}"]))
    output = pruned(tmp_path / "in", "gfx942")
    assert listing(output) == ["TensileLibrary.dat", "part1.co", "part1.dat"]
    assert problems(output) == []


def test_a_generic_root_serves_its_gpus(tmp_path):
    root = index(hardware((on("gfx11-generic"), matching(1))), [1])
    put(tmp_path / "in/TensileLibrary_lazy_gfx11-generic.dat", root)
    put(tmp_path / "in/TensileLibrary_gfx11-generic.co", code_object("gfx11-generic", ["k1"]))
    output = pruned(tmp_path / "in", "gfx1151")
    assert listing(output) == listing(tmp_path / "in") and problems(output) == []


def single(number):
    return {"type": "Single", "index": number}


@pytest.mark.parametrize(
    ("node", "reached"),
    [
        (single(2), [2]),
        (single(-1), []),
        ({"type": "Matching", "table": [{"key": [1], "value": single(3)}]}, [3]),
        ({"type": "FreeSize", "table": [1, 3]}, [1, 3]),
        (
            {"type": "GranularitySelection", "indices": [1], "exact": [{"key": [3], "value": 2}]},
            [1, 2],
        ),
        (
            {
                "type": "DecisionTree",
                "features": [{"type": "FreeSizeA", "index": 0}],
                "trees": [{"tree": [{"featureIdx": 3}], "value": single(1)}],
                "nullValue": single(2),
            },
            [1, 2],
        ),
        (hardware((on("gfx906"), single(1)), (on("gfx942"), single(2))), [2]),
        ({"type": "Oracle", "picks": [1]}, [0, 1, 2, 3]),
    ],
)
def test_each_kind_of_node_keeps_its_solutions(tmp_path, node, reached):
    put(tmp_path / "in/TensileLibrary.dat", index(hardware((on("gfx942"), node)), range(4)))
    put(tmp_path / "in/a.co", code_object("gfx942", ["k0", "k1", "k2", "k3"]))
    output = pruned(tmp_path / "in", "gfx942")
    assert [
        each["index"] for each in decoded(output / "TensileLibrary.dat")["solutions"]
    ] == reached
    assert problems(output) == []


def processor(name):
    return {"type": "Processor", "value": name}


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [
        ({"type": "Or", "value": [processor("gfx906"), processor("gfx942")]}, True),
        ({"type": "Not", "value": processor("gfx942")}, False),
        ({"type": "Not", "value": on("gfx942", 80)}, None),
        (on("gfx906", 60), False),
        (on("gfx9-4-generic"), None),
        ({"type": "PciChipId", "value": 7}, None),
    ],
)
def test_a_row_goes_only_if_it_cannot_hold(predicate, expected):
    assert tensile_index.holds(predicate, "gfx942") is expected


def test_kept_bytes_are_not_encoded_again(tmp_path):
    def packed(*rows):
        solutions = [{"index": n, "name": f"k{n}"} for n in range(20 * len(rows))]
        document = {"version": "4", "library": hardware(*rows), "solutions": solutions}
        return msgpack.packb(document, use_single_float=True)

    rows = (on("gfx942"), matching(*range(20))), (on("gfx906"), matching(*range(20, 40)))
    put(tmp_path / "in/TensileLibrary.dat", packed(*rows))
    put(tmp_path / "in/a.co", code_object("gfx942"))
    assert (pruned(tmp_path / "in", "gfx942") / "TensileLibrary.dat").read_bytes() == packed(
        rows[0]
    )


def test_a_library_that_lacks_the_gpu_goes_with_a_note(tmp_path):
    single_file_library(tmp_path / "in/rocblas")
    put(tmp_path / "in/other/a.co", code_object("gfx942"))
    report = prune(tmp_path / "in", tmp_path / "out", parse_list(["gfx942"]))
    assert listing(tmp_path / "out") == ["other/a.co"]
    assert report.notes == ["rocblas: has no kernels for gfx942"]


def remove_solution(path, number):
    document = decoded(path)
    document["solutions"] = [each for each in document["solutions"] if each["index"] != number]
    path.write_bytes(msgpack.packb(document))


@pytest.mark.parametrize(
    ("layout", "name", "harm", "expected"),
    [
        (
            single_file_library,
            "TensileLibrary.dat",
            lambda path: remove_solution(path, 2),
            "TensileLibrary.dat: refers to solution 2, which it does not hold",
        ),
        (
            single_file_library,
            "TensileLibrary_gfx1030.co",
            lambda path: put(path, code_object("gfx1030", ["k1"])),
            "TensileLibrary.dat: no code object for gfx1030 has the kernel of solution 2: k2",
        ),
        (
            single_file_library,
            "TensileLibrary_gfx1030.co",
            lambda path: put(path, code_object("gfx1010", ["k1", "k2"])),
            "no code object for gfx1030 has the kernel of solution 1 (and 1 more): k1",
        ),
        (
            single_file_library,
            "Kernels.so-000-gfx1030.hsaco",
            None,
            "gfx1030 has the kernel of solution 9",
        ),
        (
            single_file_library,
            "TensileLibrary.dat",
            None,
            "has Tensile's code objects but no index",
        ),
        (
            lazy_library,
            "TensileLibrary_DD_gfx90a.dat",
            None,
            "is missing, and the index leads gfx1030",
        ),
        (lazy_library, "TensileLibrary_DD_gfx90a.co", None, "gfx1030 has the kernel of solution 1"),
        (
            lazy_library,
            "TensileLibrary_lazy_gfx90a.dat",
            None,
            "code objects for gfx90a but no index",
        ),
        (
            lazy_library,
            "TensileLibrary_DD_gfx90a.co",
            lambda path: path.rename(path.with_name("TensileLibrary_never_opened.co")),
            "gfx1030 has the kernel of solution 1",
        ),
        (
            lazy_library,
            "TensileLibrary_SS_fallback_gfx90a-xnack+.hsaco",
            lambda path: put(path, code_object("gfx90a:xnack+", [])),
            "no code object for gfx90a:xnack+ has the kernel of solution 9",
        ),
    ],
)
def test_what_is_removed_on_purpose_is_found(tmp_path, layout, name, harm, expected):
    path = layout(tmp_path) / name
    harm(path) if harm else path.unlink()
    (found,) = problems(tmp_path)
    assert expected in found


def test_hipblaslt_solutions_name_their_kernel_apart(tmp_path):
    solutions = [
        {"name": "tuned_GSU4", "kernelName": "tuned", "index": 0},
        {"name": "elsewhere", "hardwarePredicate": on("gfx906"), "index": 1},
    ]
    document = {"solutions": solutions, "library": hardware((ANY, matching(0, 1)))}
    put(tmp_path / "TensileLibrary_gfx942.dat", msgpack.packb(document))
    put(tmp_path / "TensileLibrary_gfx942.co", code_object("gfx942", ["tuned"]))
    assert problems(tmp_path) == []


@pytest.mark.parametrize(
    "contents", [b"", b"version https://git-lfs", index(matching(1), [1])[:-9]]
)
def test_a_damaged_index_is_named_and_nothing_is_written(tmp_path, contents):
    put(single_file_library(tmp_path / "in") / "TensileLibrary.dat", contents)
    with pytest.raises(GpuSandboxError, match=r"TensileLibrary\.dat: is a damaged Tensile index"):
        pruned(tmp_path / "in", "gfx1030")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_damaged_part_is_named_in_the_source(tmp_path):
    part = lazy_library(tmp_path / "in") / "TensileLibrary_SS_fallback.dat"
    put(part, part.read_bytes()[:-9])
    with pytest.raises(GpuSandboxError, match="it is cut off") as caught:
        pruned(tmp_path / "in", "gfx1030")
    assert caught.value.subject == str(part) and not (tmp_path / "out").exists()


@settings(max_examples=150)
@given(data=st.data())
def test_damage_gives_an_index_or_a_message(tmp_path, data):
    sample = bytearray(
        index(hardware((on("gfx90a", 104), matching(0)), (ANY, placeholder("p"))), [0])
    )
    for _ in range(data.draw(st.integers(1, 3))):
        sample[data.draw(st.integers(0, len(sample) - 1))] = data.draw(st.integers(0, 255))
    path = put(tmp_path / "TensileLibrary.dat", bytes(sample))
    try:
        found = tensile_index.read(path)
        assert found is None or all(a <= b for a, b, _ in tensile_index.cuts_for(found, ["gfx906"]))
    except GpuSandboxError as error:
        assert error.subject == str(path)
