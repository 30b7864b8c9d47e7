"""Which libraries the dynamic loader would bring in with a file, found before it is loaded.

`gpu_sandbox.elf` is too large for the copy of this module that every sandbox carries.
"""

import mmap
import os
import re
import struct
from collections.abc import Callable, Iterator

_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NEEDED, _DT_STRTAB, _DT_RPATH, _DT_RUNPATH = 1, 5, 15, 29


def _dynamic_strings(path: str) -> Iterator[tuple[int, str]]:
    """The tag and text of each needed library and search path of a 64-bit ELF file."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[:6] != b"\x7fELF\x02\x01":
            return
        start, count = struct.unpack_from("<32xQ16xH", data)
        # Each is a type, a file offset, an address and a size in the file.
        segments = [struct.unpack_from("<I4xQQ8xQ", data, start + 56 * i) for i in range(count)]
        table = next((data[at : at + n] for kind, at, _, n in segments if kind == _PT_DYNAMIC), b"")
        entries = list(struct.iter_unpack("<qQ", table))
        strings = dict(entries).get(_DT_STRTAB, -1)
        for kind, offset, address, size in segments:
            if kind == _PT_LOAD and address <= strings < address + size:
                for tag, value in entries:
                    if tag in (_DT_NEEDED, _DT_RPATH, _DT_RUNPATH):
                        text = offset + strings - address + value
                        yield tag, os.fsdecode(data[text : data.find(b"\0", text)])


def needed(path: str, wanted: Callable[[str], bool], seen: set[str]) -> Iterator[str]:
    """The `wanted` names that `path` links to, directly or through libraries on its rpath.

    Files in `seen` are passed over, and each file that is read joins it.
    """
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    try:
        entries = list(_dynamic_strings(path))
    except (OSError, ValueError, OverflowError, struct.error):
        return  # Loading the file will say what is wrong with it.
    rpath = ":".join(text for tag, text in entries if tag != _DT_NEEDED)
    folders = re.sub(r"\$ORIGIN|\$\{ORIGIN\}", lambda _: os.path.dirname(path), rpath).split(":")
    for name in (text for tag, text in entries if tag == _DT_NEEDED):
        if wanted(name):
            yield name
            continue
        places = (os.path.join(folder, name) for folder in folders if folder)
        if found := next(filter(os.path.isfile, places), None):
            yield from needed(found, wanted, seen)
