"""Writes a library with another's name, exports and versions, in which each use ends the process.

It has no imports, relocations or constructors, so it works at any moment: in any thread, after
`fork`, and while the dynamic loader is at work.
"""

import struct
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.codec import round_up
from gpu_sandbox.elf.dynamic import Dynamic
from gpu_sandbox.elf.hashes import gnu_hash, sysv_hash
from gpu_sandbox.elf.image import open_image
from gpu_sandbox.elf.shared_object import Section, pack_library
from gpu_sandbox.elf.source import StrPath
from gpu_sandbox.elf.strings import encode
from gpu_sandbox.elf.symbol_table import SymbolTable
from gpu_sandbox.elf.versions import read_definitions

MACHINES = ("x86_64", "aarch64")
EXIT_CODE = 127  # As the dynamic loader's, for a symbol that it cannot find.
_TEXT = 1  # The number of the section with the code.

# Each export calls this code, and is followed by the length and the bytes of its message.
_STOP = {
    c.EM_X86_64: bytes.fromhex(
        "5e"  # pop %rsi
        "8b16"  # mov (%rsi), %edx
        "4883c604"  # add $4, %rsi
        "bf02000000"  # mov $2, %edi
        "b801000000"  # mov $SYS_write, %eax
        "0f05"  # syscall
        f"bf{EXIT_CODE:02x}000000"  # mov $EXIT_CODE, %edi
        "b8e7000000"  # mov $SYS_exit_group, %eax
        "0f05"  # syscall
        "0f0b"  # ud2
    ),
    c.EM_AARCH64: struct.pack(
        "<9I",
        0xB94003C2,  # ldr w2, [x30]
        0x910013C1,  # add x1, x30, #4
        0xD2800040,  # mov x0, #2
        0xD2800808,  # mov x8, #SYS_write
        0xD4000001,  # svc #0
        0xD2800000 | EXIT_CODE << 5,  # mov x0, #EXIT_CODE
        0xD2800BC8,  # mov x8, #SYS_exit_group
        0xD4000001,  # svc #0
        0xD4200000,  # brk #0
    ),
}


class _Export(NamedTuple):
    name: str
    binding: int
    is_variable: bool
    version: int  # As in the original's table, with the bit that hides it.


class _Strings:
    def __init__(self) -> None:
        self.data = bytearray(1)

    def add(self, text: str) -> int:
        self.data += encode(text) + b"\0"
        return len(self.data) - len(encode(text)) - 1


def build(original: StrPath, message: Callable[[str, bool], str | None]) -> bytes:
    """A stand-in for `original`, which is for one of `MACHINES`.

    `message` gets an export's name and whether it is a variable. It gives what to print when that
    is used, or None to leave it out. A variable becomes an indirect function, which the dynamic
    loader calls as soon as anything binds to it. Weak variables are left out: C++ puts a copy
    into each library that needs one, and binding to ours would stop a program for nothing.
    """
    with open_image(original) as image:
        machine, dynamic = image.header.machine, Dynamic(image)
        soname, needed = dynamic.text(c.DT_SONAME), dynamic.texts(c.DT_NEEDED)
        definitions = read_definitions(dynamic)[0]
        versions = [(d.flags, d.number, dynamic.strings.get(d.names[0])) for d in definitions]
        texts = {each: message(each.name, each.is_variable) for each in _exports(dynamic)}
    messages = {each: encode(text) for each, text in texts.items() if text is not None}
    return _library(machine, soname, needed, versions, messages)


def functions_of(original: StrPath) -> list[str]:
    """The names of the functions that a library exports."""
    with open_image(original) as image:
        return [each.name for each in _exports(Dynamic(image)) if not each.is_variable]


def link_stub(machine: str, soname: str, functions: Iterable[str]) -> bytes:
    """A library for the linker alone, with `functions` and no versions, for one of `MACHINES`."""
    message = encode(f"This {soname} is only for linking. Use the real one.\n")
    messages = {_Export(name, c.STB_GLOBAL, False, 1): message for name in sorted(functions)}
    number = c.EM_AARCH64 if machine == "aarch64" else c.EM_X86_64
    return _library(number, soname, [], [], messages)


def _library(
    machine: int,
    soname: str | None,
    needed: Sequence[str],
    versions: Sequence[tuple[int, int, str]],
    messages: dict[_Export, bytes],
) -> bytes:
    buckets = max(len(messages) // 4, 1)
    exports = sorted(messages, key=lambda each: gnu_hash(each.name) % buckets)
    strings, code, symbols = _Strings(), bytearray(_STOP[machine]), [(0, 0, 0, 0, 0, 0)]
    for each in exports:
        code += bytes(-len(code) % 4)
        info = each.binding << 4 | (c.STT_GNU_IFUNC if each.is_variable else c.STT_FUNC)
        symbols.append((strings.add(each.name), info, 0, _TEXT, Section.FIRST + len(code), 4))
        code += _call_to_start(machine, len(code))
        code += struct.pack("<I", len(messages[each])) + messages[each]

    entries = [(c.DT_NEEDED, strings.add(name)) for name in needed]
    entries += [(c.DT_SONAME, strings.add(soname))] if soname else []
    entries += [(c.DT_RPATH, strings.add("$ORIGIN"))]
    symbol_table = b"".join(struct.pack("<IBBHQQ", *each) for each in symbols)
    hashes = _hash_table([gnu_hash(each.name) for each in exports], buckets)
    sections = [
        Section(".text", c.SHT_PROGBITS, bytes(code)),
        Section(".dynsym", c.SHT_DYNSYM, symbol_table, c.DT_SYMTAB, ".dynstr", 1, 24),
        Section(".gnu.hash", c.SHT_GNU_HASH, hashes, c.DT_GNU_HASH, ".dynsym"),
    ]
    if versions:
        numbers = struct.pack(f"<{len(symbols)}H", 0, *(each.version for each in exports))
        table = _version_table(versions, strings)
        sections += [
            Section(".gnu.version", c.SHT_GNU_VERSYM, numbers, c.DT_VERSYM, ".dynsym", 0, 2),
            Section(
                ".gnu.version_d", c.SHT_GNU_VERDEF, table, c.DT_VERDEF, ".dynstr", len(versions)
            ),
        ]
        entries.append((c.DT_VERDEFNUM, len(versions)))
    sections.append(Section(".dynstr", c.SHT_STRTAB, bytes(strings.data), c.DT_STRTAB))
    entries += [(c.DT_STRSZ, len(strings.data)), (c.DT_SYMENT, 24)]
    return pack_library(machine, sections, entries)


def _exports(dynamic: Dynamic) -> list[_Export]:
    table, found = SymbolTable(dynamic), []
    rows = dynamic.image.codec.symbol.iter_unpack(table.data)
    for name, (_, info, section), version in zip(table.names, rows, table.versions, strict=True):
        binding, kind = divmod(info, 16)
        is_function = kind in (c.STT_FUNC, c.STT_GNU_IFUNC) and binding != c.STB_LOCAL
        is_variable = (kind, binding) == (c.STT_OBJECT, c.STB_GLOBAL)
        if section not in (c.SHN_UNDEF, c.SHN_ABS) and (is_function or is_variable):
            found.append(_Export(name, binding, is_variable, version))
    return found


def _call_to_start(machine: int, position: int) -> bytes:
    if machine == c.EM_AARCH64:
        return struct.pack("<I", 0x94000000 | -position // 4 & 0x3FFFFFF)  # bl
    return struct.pack("<Bi", 0xE8, -position - 5)  # call


def _hash_table(hashes: Sequence[int], count: int) -> bytes:
    """`DT_GNU_HASH` for the symbols from the first on, which are in the order of their buckets."""
    shift, bloom = 6, [0] * (1 << (round_up(len(hashes), 8) // 8).bit_length())
    buckets, chains = [0] * count, []
    for index, value in enumerate(hashes, 1):
        bloom[value // 64 % len(bloom)] |= 1 << value % 64 | 1 << (value >> shift) % 64
        buckets[value % count] = buckets[value % count] or index
        is_last = index == len(hashes) or hashes[index] % count != value % count
        chains.append(value & ~1 | is_last)
    layout = f"<4I{len(bloom)}Q{count + len(chains)}I"
    return struct.pack(layout, count, 1, len(bloom), shift, *bloom, *buckets, *chains)


def _version_table(versions: Sequence[tuple[int, int, str]], strings: _Strings) -> bytes:
    """Each version's `Elf_Verdef` and `Elf_Verdaux`, from its flags, number and name."""
    table = b""
    for count, (flags, number, name) in enumerate(versions, 1):
        following = 28 if count < len(versions) else 0
        fields = 1, flags, number, 1, sysv_hash(name), 20, following, strings.add(name), 0
        table += struct.pack("<4H5I", *fields)
    return table
