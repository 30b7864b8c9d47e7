"""Makes the kernels of one logic file for one GPU."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from gpu_sandbox.base.files import sha256_of
from gpu_sandbox.vendors.rocm.generator import logic, naming, running
from gpu_sandbox.vendors.rocm.generator.running import Compiler

SUMMARY = "summary.pickle"
ASSEMBLED = "assembled.co"
COMPILED = "compiled.hsaco"

_HIP_HEAD = """\
#include <hip/hip_runtime.h>
#include <hip/hip_ext.h>
#include "KernelHeader.h"
"""
# What hipcc and Tensile pass. With no ID of the compilation, no path gets into the result.
_HIP_FLAGS = (
    *("-x", "hip", "-O3", "--cuda-device-only", "--no-gpu-bundle-output", "-fuse-cuid=none"),
    *("-mllvm", "-amdgpu-early-inline-all=true", "-mllvm", "-amdgpu-function-calls=false"),
    *("-mcode-object-version=4", "-D__HIP_HCC_COMPAT_MODE__=1", "-w"),
)


@dataclass(frozen=True)
class Summary:
    """What the index needs of a logic file."""

    gpu: str
    data_type: int | None = None
    library: Any = None  # Tensile's `MasterSolutionLibrary`. None if the file is for another GPU.
    digests: dict[str, str] = field(default_factory=dict)  # Of each kernel, by name.
    objections: Sequence[str] = ()


@dataclass(frozen=True)
class _Written:
    """Kernels by name: the object file of those in assembly, and the source of the others."""

    objects: dict[str, str] = field(default_factory=dict)
    hip: dict[str, str] = field(default_factory=dict)

    def digests(self, scratch: Path) -> dict[str, str]:
        """What tells two kernels of one name apart."""
        assembled = {name: sha256_of(scratch / file) for name, file in self.objects.items()}
        return assembled | {
            name: sha256(hip.encode()).hexdigest() for name, hip in self.hip.items()
        }


def generate(
    folder: Path,
    compiler: Compiler,
    capabilities: str,
    path: Path,
    gpu: str,
    output: Path,
    scratch: Path,
) -> None:
    """Write the code objects and the summary of the logic file `path` into `output`."""
    tensile = running.load(folder)
    running.use_assembler(tensile, compiler, scratch)
    running.use_capabilities(tensile, capabilities)
    data = logic.read(tensile, path)
    summary = Summary(logic.gpu_of(tensile, data))
    if summary.gpu in (gpu, logic.FALLBACK):
        parsed, objections = logic.parse(tensile, path, data)
        with running.blaming(path, f"has kernels that cannot be built for {gpu}", logic.REMEDY):
            written = _write_kernels(tensile, path, [*parsed.library.solutions.values()], scratch)
            if written.objects:
                _link(tensile, [*written.objects.values()], output / ASSEMBLED, scratch)
            if hip := "".join(written.hip.values()):
                flags = [f"--offload-arch={gpu}", f"-I{folder}/Tensile/Source"]
                _compile(compiler, hip, flags, output / COMPILED, scratch)
        data_type = parsed.problemType["DataType"].value
        summary = Summary(
            summary.gpu, data_type, parsed.library, written.digests(scratch), objections
        )
    (output / SUMMARY).write_bytes(pickle.dumps(summary, protocol=5))


def _write_kernels(tensile: Any, path: Path, solutions: Sequence[Any], scratch: Path) -> _Written:
    """Give each solution its kernel's name, in place of its parameters, which no index holds."""
    kernels = [vars(solution).pop("originalSolution") for solution in solutions]
    parameters = naming.parameters(tensile, kernels)
    writers = {
        "Assembly": tensile.KernelWriterAssembly.KernelWriterAssembly,
        "Source": tensile.KernelWriterSource.KernelWriterSource,
    }
    written = _Written()
    for number, (solution, kernel) in enumerate(zip(solutions, kernels, strict=True)):
        with running.blaming(path, f"its solution {number} cannot be built", logic.REMEDY):
            kernel["Kernel"] = True
            # A writer remembers things of its last kernel, so each kernel gets a new one.
            writer = writers[kernel["KernelLanguage"]](parameters, None)
            name = solution.name = writer.getKernelName(kernel)
            if name in written.objects or name in written.hip:
                continue
            if kernel["KernelLanguage"] == "Assembly":
                assembly = writer.getKernelObjectAssemblyFile(kernel)
                written.objects[name] = f"{number}.o"
                running.run_clang(writer.getCompileArgs(assembly, f"{number}.o"), scratch, scratch)
                Path(assembly).unlink()
            else:
                written.hip[name] = writer.getKernelSource(kernel)
            # These run before and after a kernel that splits each sum among work groups.
            for helper in kernel.getHelperKernelObjects():
                if helper.getKernelName() not in written.hip:
                    written.hip[helper.getKernelName()] = helper.getSourceFileString()[1]
    return written


def _link(tensile: Any, objects: list[str], output: Path, scratch: Path) -> None:
    writer = tensile.KernelWriterAssembly.KernelWriterAssembly({}, None)
    command = writer.getLinkCodeObjectArgs(objects, str(output.absolute()))
    running.run_clang(command, scratch, scratch)


def _compile(compiler: Compiler, hip: str, flags: list[str], output: Path, scratch: Path) -> None:
    source = scratch / "Kernels.cpp"
    source.write_text(_HIP_HEAD + hip, encoding="utf-8")
    arguments = [*compiler.flags, *_HIP_FLAGS, *flags]
    running.run_clang([compiler.clang, *arguments, "-o", output, source], scratch)
