"""Which code can be stored as a compressed offload bundle, and which ROCm can then read it.

Tensile hands each file to hipModuleLoad. From 6.2 on, HIP has comgr (2.8 or later) unpack a
compressed bundle. Version numbers are not reliable in file names, so the libraries are searched for
the function that this takes.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpu_sandbox import elf
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.spec.names import is_library, stem
from gpu_sandbox.vendors.rocm import bundle
from gpu_sandbox.vendors.rocm.code_object import CodeFile
from gpu_sandbox.vendors.rocm.folder import contains

_UNBUNDLE = b"amd_comgr_action_info_set_bundle_entry_ids"
# A library, the name that it must contain, and what is wrong if it does not.
_RUNTIME = {
    "libamdhip64": (_UNBUNDLE, "is older than HIP 6.2"),
    "libamd_comgr": (_UNBUNDLE, "is older than comgr 2.8 (ROCm 6.2)"),
}
_TENSILE_USER = (b"hipModuleLoad", "does not load its kernels through HIP")
_TENSILE_FOLDER = re.compile(r"(\w+)(?:/[\d.]+)?/library/")


def applies_to(code: CodeFile) -> bool:
    """Whether HIP would load `code` from a compressed bundle as it does from the plain file."""
    is_small_enough = code.path.stat().st_size <= bundle.MAX_BYTES_TO_COMPRESS
    return is_small_enough and bool(code.bundle or code.can_be_bundled)


def _obstacles(files: Mapping[str, Path]) -> Iterator[str]:
    """Why the libraries among `files` cannot read compressed bundles, if they cannot."""
    users = {f"lib{match[1]}" for path in files if (match := _TENSILE_FOLDER.search(path))}
    needs = dict.fromkeys(users, _TENSILE_USER) | _RUNTIME
    for path, file in files.items():
        if (need := needs.get(_library(path))) and elf.is_elf(file) and not contains(file, need[0]):
            yield f"{path} {need[1]}"


def _has_hip(files: Mapping[str, Path]) -> bool:
    return any(_library(path) == "libamdhip64" for path in files)


def is_readable(files: Mapping[str, Path]) -> bool:
    """Whether `files` have a HIP runtime, and it and their other libraries read such bundles."""
    return _has_hip(files) and not any(_obstacles(files))


def require_support(files: Mapping[str, Path], subject: str) -> list[str]:
    """Refuse to compress a tree that could not read the result. Returns notes for the user."""
    if reasons := list(_obstacles(files)):
        raise GpuSandboxError(
            subject,
            f"could not read compressed code objects, because {' and '.join(reasons)}",
            "Use ROCm 6.2 or later, or leave out --compress (`compress` in Bazel).",
        )
    if _has_hip(files):
        return []
    return ["there is no HIP runtime here to check: compressed code objects need HIP 6.2 or later"]


def problems(files: Mapping[str, Path]) -> Iterator[tuple[str, str]]:
    """The first compressed bundle among `files`, with the reason, if they cannot read it."""
    if reasons := " and ".join(_obstacles(files)):
        compressed = [path for path, file in files.items() if bundle.is_compressed(file)]
        if compressed:
            more = f" (as are {len(compressed) - 1} more files)" if compressed[1:] else ""
            yield compressed[0], f"is compressed{more}, and cannot be loaded because {reasons}"


def _library(path: str) -> str:
    return stem(path) if is_library(path) else ""
