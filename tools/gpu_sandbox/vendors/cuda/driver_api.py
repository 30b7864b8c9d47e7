"""Reads from NVIDIA's headers which functions the driver's libraries have.

The runtime's wheel has no link stub for the driver, so ours are made from the locked headers.
"""

import re

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.S)


def declared_functions(header: str, prefix: str) -> set[str]:
    """Every symbol that a call through `header` may come to, whichever macros are defined."""
    if not re.search(r"\b(CUDAAPI|DECLDIR)\b", header):
        return set()
    text, name = _COMMENT.sub(" ", header), rf"{prefix}[A-Z]\w*"
    found = {*re.findall(rf"\b(?:CUDAAPI|DECLDIR)[\s*]+(?:char[\s*]+)?({name})\s*\(", text)}
    # A macro maps a name to its newest version, and to the one with a stream for each thread.
    for macro, suffix, target in re.findall(
        rf"#\s*define\s+({name})[\s\\]+(?:__CUDA_API_(PTDS|PTSZ)\(\s*)?({name})", text
    ):
        if found & {macro, target}:
            found |= {target, f"{target}_{suffix.lower()}".rstrip("_")}
    return found
