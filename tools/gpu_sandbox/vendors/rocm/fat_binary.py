"""Joins the code objects of a HIP source to its host code, which was compiled without them.

So one more GPU does not compile the host code again. Clang leaves two symbols undefined in such an
object: the offload bundle, and a place for the handle that HIP gives it.
"""

from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from gpu_sandbox.vendors.embedding import quoted


def definitions(host_object: Path, bundle_path: str) -> str:
    """C source that defines those symbols. A source with no device code needs none."""
    with open(host_object, "rb") as stream:
        undefined = [
            symbol.name
            for section in ELFFile(stream).iter_sections()
            if isinstance(section, SymbolTableSection)
            for symbol in section.iter_symbols()
            if symbol["st_shndx"] == "SHN_UNDEF"
        ]
    lines = ["typedef int not_an_empty_file;"]
    for name in undefined:
        if name.startswith("__hip_gpubin_handle"):
            lines.append(f'__attribute__((visibility("hidden"))) void *{name} = 0;')
        elif name.startswith("__hip_fatbin"):
            assembly = (
                f'.pushsection .hip_fatbin,"a"\n.balign 4096\n.globl {name}\n.hidden {name}\n'
                f"{name}: .incbin {quoted(bundle_path)}\n.popsection"
            )
            lines.append(f"__asm__({quoted(assembly)});")
    return "\n".join([*lines, ""])
