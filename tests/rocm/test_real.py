"""Debian's real Tensile libraries. Each test unpacks 1 to 4 GB."""

import json
import shutil
import sys

import pytest

from gpu_sandbox.vendors.rocm import code_object, folder, tensile_check
from tests.rocm import real
from tests.rocm.builders import decoded, listing
from tests.support import ROOT, run

pytestmark = pytest.mark.wide


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


def prune(source, output, targets):
    """The report, and the peak memory in MiB."""
    command = ["-m", "gpu_sandbox", "prune", source, "--out", output, "--gpu-targets", targets]
    env = {"PYTHONPATH": str(ROOT / "tools")}
    done = run("/usr/bin/time", "-f", "%M", sys.executable, *command, "--json", env=env)
    return json.loads(done.stdout), int(done.stderr) / 1024


def problems(path):
    return list(tensile_check.problems(folder.scan(path).files))


def test_the_single_file_layout(scratch):
    (source,) = real.locked(scratch / "in", "librocblas0").glob("usr/lib/*/rocblas/*/library")
    output = scratch / "out"
    report, peak = prune(source, output, "gfx1030")
    assert report["bytes_before"] > 1850e6 and report["bytes_after"] < 230e6 and peak < 1024

    before, after = (decoded(each / "TensileLibrary.dat") for each in (source, output))
    rows = before["library"]["rows"]
    assert (
        after["library"]["rows"]
        == [r for r in rows if "gfx1030" in str(r["predicate"])] + rows[-1:]
    )
    by_number = {each["index"]: each for each in before["solutions"]}
    assert all(each == by_number[each["index"]] for each in after["solutions"])
    symbols = run("readelf", "-W", "--dyn-syms", *output.glob("*co")).stdout.split()
    assert {each["name"] + ".kd" for each in after["solutions"]} <= set(symbols)
    assert problems(source) == problems(output) == []

    code, kernel = output / "TensileLibrary_gfx1030.co", after["solutions"][100]["name"].encode()
    code.write_bytes(code.read_bytes().replace(kernel + b".kd", b"x" + kernel[1:] + b".kd"))
    ((_, cause),) = problems(output)
    assert cause.endswith(kernel.decode())


@pytest.mark.parametrize("library", ["rocblas", "hipblaslt"])
def test_the_lazy_layout(scratch, library):
    # The package's name has the soname's number, which changes in unstable.
    names = real.suite("unstable").closure([f"lib{library}-dev"])
    (name,) = [n for n in names if n.removeprefix(f"lib{library}").isdigit()]
    root = real.current(scratch / "in", "unstable", name)
    (source,) = {path.parent for path in root.rglob("TensileLibrary_lazy_gfx1100.dat")}
    output = scratch / "out"
    report, peak = prune(source, output, "gfx1100")
    assert report["bytes_after"] < report["bytes_before"] / 4 and peak < 1024
    assert problems(output) == []

    # Debian's names are truthful, so here they can stand witness for the index.
    assert listing(output) == [
        name
        for name in listing(source)
        if "gfx1100" in name or ("gfx" not in name and not code_object.identify(source / name))
    ]
    for path in sorted(output.glob("*.co"))[:5]:
        if code_object.identify(path).bundle:
            entries = run(
                "clang-offload-bundler-19", "--list", "--type=o", f"--input={path}"
            ).stdout
            assert "amdhsa--gfx1100" in entries
    next(output.glob("TensileLibrary_*Dijk_gfx1100.co")).unlink()
    assert len(problems(output)) == 1
