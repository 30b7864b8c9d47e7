"""Lays out Composable Kernel's source for Bazel, with the headers that its CMake would generate."""

import re
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages import archive

_MARKER = "include/ck/config.h.in"
_PARTS = ("CMakeLists.txt", "LICENSE", "example", "include", "library", "profiler")
# What depends on the GPUs is left to command lines, so that one more GPU changes no header.
_ENABLED = re.compile(r"CK_ENABLE_(INT8|FP8|BF8|FP16|BF16|FP32|FP64)|CK_USE_XDL")
_OLD_HIP = """
#include <hip/hip_version.h>
#if HIP_VERSION_MAJOR < 6 && !defined(__hip_assert)
#define __hip_assert(condition) ((condition) ? (void)0 : __builtin_trap())
#endif
"""


def install(source: Path, root: Path) -> None:
    """Fill `root` from a source tree, or from an archive that holds one."""
    if source.is_dir():
        _require(source, (source / _MARKER).is_file())
        for part in _PARTS:
            (root / part).symlink_to(source.absolute() / part)
    else:
        _extract(source, root)
    project = (root / "CMakeLists.txt").read_text(errors="replace")
    match = re.search(r"^set\(version (\d+\.\d+\.\d+)\)", project, re.MULTILINE)
    if not match:
        cause = "has no line `set(version X.Y.Z)` in CMakeLists.txt"
        raise GpuSandboxError(source, cause, "Use a release that has one, such as 1.2.0.")
    generated = root / "generated/ck"
    generated.mkdir(parents=True)
    (generated / "config.h").write_text(_configuration((root / _MARKER).read_text()))
    template = (root / "include/ck/version.h.in").read_text()
    (generated / "version.h").write_text(_version_header(template, match[1]))


def _require(source: Path, is_found: bool) -> None:
    if not is_found:
        remedy = "Name the top of Composable Kernel's source, or an archive that holds it."
        raise GpuSandboxError(source, f"has no {_MARKER}", remedy)


def _extract(source: Path, root: Path) -> None:
    markers = [each.name for each in archive.members(source) if each.name.endswith(_MARKER)]
    _require(source, bool(markers))
    prefix = min(markers, key=len).removesuffix(_MARKER)
    for member in archive.members(source):
        path = member.name.removeprefix(prefix)
        if member.name.startswith(prefix) and path.partition("/")[0] in _PARTS and not member.link:
            archive.extract(member, root / path)


def _configuration(template: str) -> str:
    def line(match: re.Match[str]) -> str:
        return f"#define {match[1]} 1" if _ENABLED.fullmatch(match[1]) else f"/* {match[1]} */"

    return re.sub(r"#cmakedefine +(\w+).*", line, template) + _OLD_HIP


def _version_header(template: str, version: str) -> str:
    suffixes = ("", "_MAJOR", "_MINOR", "_PATCH")
    for suffix, value in zip(suffixes, (version, *version.split(".")), strict=True):
        template = template.replace(f"@CMAKE_PROJECT_VERSION{suffix}@", value)
    return template.replace("@COMMIT_ID@", "unknown")
