"""Sections by name, for callers that scan a file's contents."""

from gpu_sandbox.elf import constants as c
from gpu_sandbox.elf.image import has_contents, open_image
from gpu_sandbox.elf.source import StrPath
from gpu_sandbox.elf.strings import Strings


def sections(path: StrPath) -> dict[str, tuple[int, int]]:
    """The file offset and size of each section with contents; empty without section headers."""
    with open_image(path) as image:
        headers, index = image.sections, image.header.shstrndx
        if not headers or index == c.SHN_UNDEF:
            return {}
        if index == c.SHN_XINDEX:
            index = headers[0].link
        if index >= len(headers):
            raise image.source.damaged("its section names are in a section that does not exist")
        data = image.source.read(headers[index].offset, headers[index].size, "the section names")
        kept = [each for each in headers if has_contents(each)]
        names = Strings(image.source, data).get_all(each.name for each in kept)
        return {name: (each.offset, each.size) for name, each in zip(names, kept, strict=True)}
