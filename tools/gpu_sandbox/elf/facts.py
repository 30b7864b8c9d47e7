"""What a file tells the loader: the read-only half of the public interface."""

from dataclasses import dataclass
from typing import NamedTuple

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.dynamic import Dynamic
from gpu_sandbox.elf.image import Image, open_image
from gpu_sandbox.elf.source import StrPath
from gpu_sandbox.elf.symbol_table import SymbolTable
from gpu_sandbox.elf.versions import read_definitions, read_needs

_COMMON_MACHINES = {3: "i386", c.EM_X86_64: "x86_64", c.EM_AARCH64: "aarch64"}
# Elsewhere glibc gives an executable stack to a file that does not say what it wants.
_SAFE_STACK_MACHINES = (c.EM_AARCH64, c.EM_PPC64, c.EM_RISCV, c.EM_LOONGARCH)


@dataclass(frozen=True)
class Segment:
    """A `PT_LOAD`. `flags` is the sum of 4 (read), 2 (write) and 1 (execute)."""

    offset: int
    address: int
    file_size: int
    memory_size: int
    align: int
    flags: int


@dataclass(frozen=True)
class Facts:
    """A file's dynamic facts, without its symbols."""

    bits: int
    little_endian: bool
    machine: str
    """`x86_64`, `aarch64`, `i386`, or another `EM_` name in lower case."""
    kind: str
    """`shared`, `pie`, `executable`, `static`, `static-pie`, `object`, `core`, `debug` (a file
    of debug information only) or `unknown`."""
    soname: str | None
    needed: tuple[str, ...]
    rpath: str | None
    runpath: str | None
    interpreter: str | None
    os_abi: str
    """As patchelf prints it: `System V`, `Linux`, ..."""
    execstack: bool
    """Whether glibc would make the stack executable, for a missing `PT_GNU_STACK` too."""
    version_needs: dict[str, tuple[str, ...]]
    """For each library, the versions that it must define. Weak needs are left out."""
    version_definitions: tuple[str, ...]
    """The versions that the file defines, without the entry that names the file itself."""
    segments: tuple[Segment, ...]


class Symbol(NamedTuple):
    """A dynamic symbol that is not local."""

    name: str
    defined: bool
    weak: bool
    version: str | None
    version_file: str | None
    """The library that an import's version is asked of."""
    hidden: bool
    """Whether this is not the default version: `name@V`, not `name@@V`."""


def read(path: StrPath) -> Facts:
    """Read a file's dynamic facts."""
    with open_image(path) as image:
        dynamic = Dynamic(image)
        return Facts(
            bits=image.codec.bits,
            little_endian=image.codec.little_endian,
            machine=_machine_name(image.header.machine),
            kind=dynamic.kind,
            soname=dynamic.text(c.DT_SONAME),
            needed=tuple(dynamic.texts(c.DT_NEEDED)),
            rpath=dynamic.text(c.DT_RPATH),
            runpath=dynamic.text(c.DT_RUNPATH),
            interpreter=dynamic.interpreter,
            os_abi=os_abi_name(image.header.ident[7]),
            execstack=_wants_executable_stack(image),
            version_needs=_version_needs(dynamic),
            version_definitions=tuple(_defined_versions(dynamic).values()),
            segments=tuple(
                Segment(
                    each.offset, each.address, each.size, each.memory_size, each.align, each.flags
                )
                for each in image.loads
            ),
        )


def symbols(path: StrPath) -> list[Symbol]:
    """Read a file's dynamic symbols, in the order of its table."""
    with open_image(path) as image:
        dynamic = Dynamic(image)
        table = SymbolTable(dynamic)
        # The version and library that each version number stands for.
        labels: dict[int, tuple[str, str | None]]
        labels = {number: (name, file) for file, name, number, _ in _needed_versions(dynamic)}
        labels |= {number: (name, None) for number, name in _defined_versions(dynamic).items()}
        names = table.names
    rows = zip(names, image.codec.symbol.iter_unpack(table.data), table.versions, strict=True)
    found = []
    for name, (_, info, section), number in rows:
        if (binding := info >> 4) != c.STB_LOCAL:
            version, file = labels.get(number & c.VERSYM_INDEX, (None, None))
            defined, hidden = section != c.SHN_UNDEF, number >= c.VERSYM_HIDDEN
            found.append(Symbol(name, defined, binding == c.STB_WEAK, version, file, hidden))
    return found


def os_abi_name(number: int) -> str:
    """The name of an `EI_OSABI` byte."""
    return c.OS_ABIS.get(number, f"0x{number:02X}")


def _machine_name(number: int) -> str:
    if number in _COMMON_MACHINES:
        return _COMMON_MACHINES[number]
    from elftools.elf.enums import ENUM_E_MACHINE  # Slow to import.

    names = (name for name, value in ENUM_E_MACHINE.items() if value == number)
    return next(names, f"machine {number}").removeprefix("EM_").lower()


def _wants_executable_stack(image: Image) -> bool:
    if image.stated_execstack is not None:
        return image.stated_execstack
    return bool(image.loads) and image.header.machine not in _SAFE_STACK_MACHINES


def _needed_versions(dynamic: Dynamic) -> list[tuple[str, str, int, int]]:
    """Each needed version's file, name, number and flags."""
    pairs = [(need.file, each) for need in read_needs(dynamic)[0] for each in need.versions]
    if not pairs:
        return []
    files = dynamic.strings.get_all(file for file, _ in pairs)
    names = dynamic.strings.get_all(each.name for _, each in pairs)
    return [
        (file, name, each.number & c.VERSYM_INDEX, each.flags)
        for file, name, (_, each) in zip(files, names, pairs, strict=True)
    ]


def _version_needs(dynamic: Dynamic) -> dict[str, tuple[str, ...]]:
    needs: dict[str, dict[str, None]] = {}
    for file, name, _, flags in _needed_versions(dynamic):
        if not flags & c.VER_FLG_WEAK:
            needs.setdefault(file, {})[name] = None
    return {file: tuple(names) for file, names in needs.items()}


def _defined_versions(dynamic: Dynamic) -> dict[int, str]:
    """The name of each defined version, by its number."""
    definitions = read_definitions(dynamic)[0]
    offsets = {
        each.number: each.names[0] for each in definitions if not each.flags & c.VER_FLG_BASE
    }
    names = dynamic.strings.get_all(offsets.values()) if offsets else []
    return dict(zip(offsets, names, strict=True))
