"""The oldest glibc and C++ runtime that a sandbox runs on."""

import re

from gpu_sandbox.model.sandbox import Sandbox

_SYMBOL_VERSION = re.compile(r"(GLIBC|GLIBCXX|CXXABI)_([0-9]{1,4}(?:\.[0-9]{1,4})+)")


def oldest_glibc(sandbox: Sandbox) -> str:
    """Such as `2.27`, or nothing if no file says."""
    return oldest_host(sandbox).get("glibc", "")


def oldest_host(sandbox: Sandbox) -> dict[str, str]:
    """The versions of `glibc` and `libstdc++` that the host needs at least, where files say."""
    newest: dict[str, tuple[int, ...]] = {}
    for path, binary in sandbox.binaries.items():
        # Such a file is an optional plugin for software that the host may not have.
        if sandbox.missing_libraries(path) and sandbox.exemption("missing-library", path):
            continue
        for versions in binary.facts.version_needs.values():
            # Packed relocations came with glibc 2.36, under a name with no number.
            for version in (v.replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36") for v in versions):
                if found := _SYMBOL_VERSION.fullmatch(version):
                    number = tuple(map(int, found[2].split(".")))
                    newest[found[1]] = max(number, newest.get(found[1], ()))
    text = {name: ".".join(map(str, number)) for name, number in newest.items()}
    cxx = ", ".join(f"{name}_{text[name]}" for name in ("GLIBCXX", "CXXABI") if name in text)
    return {name: need for name, need in (("glibc", text.get("GLIBC")), ("libstdc++", cxx)) if need}
