"""Reads a logic file: kernels' parameters, and a table of which kernel suits which matrix sizes."""

import importlib
import math
import re
from pathlib import Path
from typing import Any

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.units import format_size
from gpu_sandbox.vendors.rocm.generator.running import blaming

MAX_BYTES = 128 * 10**6  # rocBLAS's largest has 7 MB.
FALLBACK = "fallback"  # Stands for the GPU in a file whose kernels are HIP and suit every GPU.
REMEDY = "Repair the file, or have Tensile's tuning write it again."
_DAMAGED = "is a damaged logic file"


def read(tensile: Any, path: Path) -> dict[str, Any]:
    """The file's fields by name, whichever of Tensile's two forms it has."""
    if path.stat().st_size > MAX_BYTES:
        cause = f"is larger than the limit of {format_size(MAX_BYTES)}"
        raise GpuSandboxError(path, cause, "Split it into several logic files.")
    yaml = importlib.import_module("yaml")
    with blaming(path, _DAMAGED, REMEDY), open(path, "rb") as stream:
        data = yaml.safe_load(stream)
        if isinstance(data, list):
            data = tensile.LibraryIO.parseLibraryLogicList(data, path.name)
        if not isinstance(data, dict) or not data.get("Solutions"):
            raise _damaged(path, "it has no solutions")
        gpu, version = data["ArchitectureName"], str(data["MinimumRequiredVersion"])
        if gpu != FALLBACK and not tensile.Common.gfxArch(str(gpu)):
            raise _damaged(path, f"{gpu!r} stands where a GPU such as gfx1030 should")
        # Tensile would only warn, and then ignore the parameters that it does not know.
        if not tensile.Common.versionIsCompatible(version):
            cause = f"is for Tensile {version}, and this is {tensile.__version__}"
            raise GpuSandboxError(path, cause, f"Tune with Tensile {tensile.__version__}.")
        _check_values(path, "the problem", data["ProblemType"], tensile.Common.defaultProblemType)
        for number, solution in enumerate(data["Solutions"]):
            _check_values(path, f"solution {number}", solution, tensile.Common.defaultSolution)
            # Some of rocBLAS's files have Python's word for null. Tensile takes it for true, and
            # writes a kernel that ignores the offsets of C and D under the right kernel's name.
            if solution.get("_GlobalAccumulation") == "None":
                solution["_GlobalAccumulation"] = None
        if data["LibraryType"] == "Matching":
            counts = len(data["Solutions"]), data["ProblemType"]["TotalIndices"]
            _check_table(path, data["Library"]["table"], *counts)
        elif data["LibraryType"] != "DecisionTree":
            raise _damaged(path, f"its LibraryType {data['LibraryType']!r} is unknown")
    return data


def gpu_of(tensile: Any, data: dict[str, Any]) -> str:
    """The processor that the fields from `read` are for, or FALLBACK."""
    name, common = data["ArchitectureName"], tensile.Common
    return FALLBACK if name == FALLBACK else str(common.gfxName(common.gfxArch(name)))


def parse(tensile: Any, path: Path, data: dict[str, Any]) -> tuple[Any, list[str]]:
    """Tensile's `LibraryLogic` for the fields from `read`, and its objections to the solutions.

    Tensile builds such solutions all the same, and half of rocBLAS's own files have some.
    """
    tensile.Common.globalParameters["PrintSolutionRejectionReason"] = True
    with blaming(path, _DAMAGED, REMEDY) as printed:
        parsed = tensile.LibraryIO.parseLibraryLogicData(data, path.name)
    reasons = dict.fromkeys(re.findall(r"^reject: *(.+)", printed.getvalue(), re.MULTILINE))
    return parsed, [each for each in reasons if "to avoid duplicate kernels" not in each]


def _damaged(path: Path, why: str) -> GpuSandboxError:
    return GpuSandboxError(path, f"{_DAMAGED} ({why})", REMEDY)


def _check_values(path: Path, owner: str, values: Any, defaults: dict[str, Any]) -> None:
    """Tensile would take the text "false" for true, and a missing value for false."""
    if not isinstance(values, dict):
        raise _damaged(path, f"{owner} is {values!r:.80}, not a map of parameters")
    for key, value in values.items():
        default = defaults.get(key)
        is_number = isinstance(default, int | float) and not key.endswith("DataType")
        if is_number and isinstance(value, str | None):
            wanted = "true or false" if isinstance(default, bool) else "a number"
            raise _damaged(path, f"{key} of {owner} is {value!r:.80}, not {wanted}")


def _check_table(path: Path, table: Any, solutions: int, indices: int) -> None:
    """Tensile copies these values unread, and rocBLAS refuses a whole index for one of them."""
    if not isinstance(table, list):
        raise _damaged(path, "it has no table of sizes")
    for number, row in enumerate(table, 1):
        match row:
            case [list(sizes), [int(solution), int(speed) | float(speed)]] if (
                len(sizes) in (indices, indices + 4)  # With the four leading dimensions.
                and all(type(size) is int and size >= 0 for size in sizes)
                and 0 <= solution < solutions
                and not math.isnan(speed)
            ):
                pass
            case _:
                form = f"[[{indices} sizes], [a solution from 0 to {solutions - 1}, its speed]]"
                raise _damaged(path, f"row {number} of its table is {row!r:.200}, not {form}")
