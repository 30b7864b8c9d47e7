"""An ELF file's headers, checked, and the way from an address to its bytes."""

import contextlib
from collections.abc import Iterator

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.codec import Codec, FileHeader, ProgramHeader, SectionHeader
from gpu_sandbox.elf.source import Source, StrPath, open_source

MAX_PROGRAM_HEADERS = 1024
MAX_SECTIONS = 1 << 18


class Image:
    """The file header, program headers and section headers of a source."""

    def __init__(self, source: Source) -> None:
        source.require_elf()
        self.source = source
        bits, order = source.read(4, 2, "the file header")
        if bits not in (1, 2) or order not in (1, 2):
            raise source.damaged("its word size or byte order is unknown")
        self.codec = Codec(32 * bits, little_endian=order == 1)
        layout = self.codec.file_header
        self.header = FileHeader(*layout.unpack(source.read(0, layout.size, "the file header")))
        self.segments = self._read_segments()
        self.sections = self._read_sections()
        self.loads = [each for each in self.segments if each.type == c.PT_LOAD]
        self.debug_only = self._is_debug_only()
        if not self.debug_only:  # Those keep the headers of contents that they do not hold.
            self._check_extents()

    def segment(self, kind: int) -> ProgramHeader | None:
        """The last program header of a type, which is the one that the loader obeys."""
        return next((each for each in reversed(self.segments) if each.type == kind), None)

    @property
    def stated_execstack(self) -> bool | None:
        """Whether the file asks for an executable stack, or `None` if it does not say."""
        stack = self.segment(c.PT_GNU_STACK)
        return bool(stack.flags & c.PF_X) if stack else None

    def section_at(self, address: int) -> SectionHeader | None:
        """The section with contents that starts at `address`."""
        starting = (each for each in self.sections if each.address == address)
        return next((each for each in starting if is_loaded(each)), None)

    def load_at(self, address: int, size: int, what: str) -> ProgramHeader:
        """The segment that maps `size` bytes of the file at `address`."""
        for load in reversed(self.loads):
            if load.address <= address and address + size <= load.address + load.size:
                return load
        raise self.source.damaged(f"{what} lies outside the loaded segments")

    def offset_of(self, address: int, size: int, what: str) -> int:
        """Where in the file the `size` bytes at `address` are."""
        load = self.load_at(address, size, what)
        return load.offset + address - load.address

    def read(self, address: int, size: int, what: str) -> bytes:
        """The bytes that the loader maps at `address`."""
        return self.source.read(self.offset_of(address, size, what), size, what)

    def _read_segments(self) -> list[ProgramHeader]:
        header, size = self.header, self.codec.program_header.size
        if header.phnum > MAX_PROGRAM_HEADERS:
            raise self.source.too_large(f"it has over {MAX_PROGRAM_HEADERS} program headers")
        if header.phnum and (
            header.phentsize != size or header.phoff < self.codec.file_header.size
        ):
            raise self.source.damaged("its program headers have the wrong size or place")
        data = self.source.read(header.phoff, header.phnum * size, "the program header table")
        return self.codec.unpack_program_headers(data)

    def _read_sections(self) -> list[SectionHeader]:
        header, layout = self.header, self.codec.section_header
        if not header.shoff:
            return []
        if header.shentsize != layout.size:
            raise self.source.damaged("its section headers have the wrong size")
        what = "the section header table"
        first = SectionHeader(*layout.unpack(self.source.read(header.shoff, layout.size, what)))
        count = header.shnum or first.size  # Counts from 65,280 up do not fit the file header.
        if count > MAX_SECTIONS:
            raise self.source.too_large(f"it has over {MAX_SECTIONS} sections")
        data = self.source.read(header.shoff, count * layout.size, what)
        return [SectionHeader._make(row) for row in layout.iter_unpack(data)]

    def _is_debug_only(self) -> bool:
        dynamic = self.segment(c.PT_DYNAMIC)
        if dynamic and not dynamic.size:
            there = (each for each in self.sections if each.address == dynamic.address)
            return not self.sections or any(each.type == c.SHT_NOBITS for each in there)
        code = [each for each in self.sections if each.flags & c.SHF_EXECINSTR and each.size]
        return bool(code) and all(each.type == c.SHT_NOBITS for each in code)

    def _check_extents(self) -> None:
        for load in self.loads:
            self.source.require(load.offset, load.size, "a segment")
        for section in self.sections:
            if has_contents(section):
                self.source.require(section.offset, section.size, "a section")


def has_contents(section: SectionHeader) -> bool:
    """Whether the section takes up bytes of the file."""
    return section.size > 0 and section.type not in (c.SHT_NULL, c.SHT_NOBITS)


def is_loaded(section: SectionHeader) -> bool:
    """Whether the section has bytes that the loader maps."""
    return has_contents(section) and bool(section.flags & c.SHF_ALLOC)


@contextlib.contextmanager
def open_image(path: StrPath) -> Iterator[Image]:
    """Open an ELF file for reading."""
    with open_source(path) as source:
        yield Image(source)
