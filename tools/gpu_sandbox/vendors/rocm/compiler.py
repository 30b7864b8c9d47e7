"""Lays out Debian's Clang and HIP packages as a ROCm tree that uses nothing of the host's."""

import re
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_sandbox.packages import archive, deb

_LIBRARY = re.compile(r"[^/]+\.so\.[\d.]+")
# A path in a package, and where it goes. The first match counts; other files are left out.
_LAYOUT = {
    r"usr/lib/llvm-\d+/bin/(clang|lld)": r"llvm/libexec/\1",
    r"usr/lib/llvm-\d+/(lib/clang/\d+/include/.+)": r"llvm/\1",
    rf"(?:usr/)?lib/x86_64-linux-gnu/({_LIBRARY.pattern})": r"llvm/lib/\1",
    r"usr/lib/.+/(amdgcn/bitcode/.+)": r"\1",
    r"usr/((?:include|share)/hip/.+)": r"\1",
    r"(usr/include/.+)": r"sysroot/\1",
}
# Debian's device libraries are older than generic targets. These files hold only a version number,
# and each generic target has that of its oldest GPU. Code object 6 has the kernel ABI of 5.
_BITCODE_COPIES = {
    "oclc_abi_version_600.bc": "oclc_abi_version_500.bc",
    "oclc_isa_version_9-generic.bc": "oclc_isa_version_900.bc",
    "oclc_isa_version_10-1-generic.bc": "oclc_isa_version_1010.bc",
    "oclc_isa_version_10-3-generic.bc": "oclc_isa_version_1030.bc",
    "oclc_isa_version_11-generic.bc": "oclc_isa_version_1100.bc",
}
# Clang finds its own headers and lld from argv[0].
_WRAPPER = """\
#!/bin/sh
# Runs the program with the glibc and libraries that came with it, whatever the host has.
llvm=${0%/*}/..
exec "$llvm/lib/ld-linux-x86-64.so.2" --library-path "$llvm/lib" --argv0 "$0" \\
  "$llvm/libexec/${0##*/}" "$@"
"""


def install(packages: Iterable[Path], root: Path) -> None:
    """Unpack the packages of the compiler's lock into `root`."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda package: _unpack(package, root), packages))
    bitcode = root / "amdgcn/bitcode"
    for name, original in _BITCODE_COPIES.items():
        shutil.copy(bitcode / original, bitcode / name)
    (root / "llvm/bin").mkdir()
    (root / "llvm/libexec/ld.lld").symlink_to("lld")  # Its name where Clang links assembly.
    for program in (root / "llvm/libexec").iterdir():
        wrapper = root / "llvm/bin" / program.name
        wrapper.write_text(_WRAPPER)
        wrapper.chmod(0o555)


def _unpack(package: Path, root: Path) -> None:
    for member in deb.members(package):
        matches = ((re.fullmatch(pattern, member.name), path) for pattern, path in _LAYOUT.items())
        target = next((root / match.expand(path) for match, path in matches if match), None)
        if target is None:
            continue
        if member.link is None:
            archive.extract(member, target)
        # Only sonames are needed. Other links may lead to the host.
        elif _LIBRARY.fullmatch(member.link):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(member.link)
