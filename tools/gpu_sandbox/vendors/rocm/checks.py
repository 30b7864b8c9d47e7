"""Verify's checks for ROCm: kernels exist and can be loaded, and no build prefix is left."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.model.sandbox import Finding, Sandbox
from gpu_sandbox.vendors.rocm import compression, relocate, tensile, tensile_check
from gpu_sandbox.vendors.rocm.folder import contains


def check(sandbox: Sandbox) -> Iterator[Finding]:
    """What is wrong with a ROCm sandbox's data."""
    files = {path: sandbox.directory / path for path in sandbox.files}
    yield from _tensile_findings(sandbox, files)
    yield from _tensile_is_there(sandbox)
    for path, cause in compression.problems(files):
        yield Finding("compression", path, f"{cause}. Use plain code objects or a newer ROCm.")
    yield from _prefixes(files)


def needs(sandbox: Sandbox) -> dict[str, str]:
    """What the host must have besides glibc and the C++ runtime."""
    return {"driver": "the kernel's amdgpu module, with /dev/kfd"}


def _tensile_findings(sandbox: Sandbox, files: Mapping[str, Path]) -> Iterator[Finding]:
    folders: dict[str, dict[str, Path]] = {}
    for path, file in files.items():
        folders.setdefault(path.rpartition("/")[0], {})[path] = file
    for neighbours in folders.values():  # One damaged folder does not hide another's faults.
        try:
            for path, cause in tensile_check.problems(neighbours):
                yield Finding("tensile", path, f"{cause}. Prune again from a whole installation.")
        except GpuSandboxError as error:
            path = Path(error.subject).relative_to(sandbox.directory).as_posix()
            yield Finding("tensile", path, f"{error.cause}. {error.remedy}")


def _tensile_is_there(sandbox: Sandbox) -> Iterator[Finding]:
    """rocBLAS aborts the process when it finds no index, unless it was built without Tensile."""
    path = sandbox.libraries.get("librocblas")
    folder = tensile.ROCBLAS_FOLDER
    if (
        path in sandbox.binaries
        and not any(each.startswith(folder) for each in sandbox.files)
        and contains(sandbox.directory / str(path), b"ROCBLAS_TENSILE_LIBPATH")
    ):
        message = "is missing. Add rocBLAS's kernels, for a GPU that it has them for."
        yield Finding("tensile", folder, message)


def _prefixes(files: Mapping[str, Path]) -> Iterator[Finding]:
    tree = relocate.Tree(files)
    for path, data in relocate.texts(files):
        text = data.decode("utf-8", "surrogateescape")
        if found := relocate.references(path, text, tree):
            line = text.count("\n", 0, found[0].start) + 1
            more = tensile_check.and_more(found)
            yield Finding(
                "build-prefix",
                path,
                f"line {line} has the absolute path {found[0].text}{more}, which will not move "
                "with the sandbox. Make it relative, or leave the file out.",
            )
