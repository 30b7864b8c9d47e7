"""A string table that only grows, since any old string may be the tail of another."""

from collections.abc import Collection, Iterable

from gpu_sandbox.elf.source import Source

# Up to this many new strings are each searched for; more are looked up in an index.
_FEW = 16


def encode(text: str) -> bytes:
    """The bytes of a name, which need not be UTF-8."""
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    """The inverse of `encode`."""
    return data.decode("utf-8", "surrogateescape")


class Strings:
    """NUL-terminated strings, found by their offsets."""

    def __init__(self, source: Source, data: bytes) -> None:
        self._source = source
        self.data = data

    def get(self, offset: int) -> str:
        """The string at `offset`."""
        return self.get_all([offset])[0]

    def get_all(self, offsets: Iterable[int]) -> list[str]:
        """The string at each offset."""
        data, found = self.data, []
        # Sharing tails, a small damaged table could spell gigabytes of names.
        allowance = 4 * len(data) + (16 << 20)
        for offset in offsets:
            end = data.find(0, offset) if offset < len(data) else -1
            if end < 0:
                raise self._source.damaged("a name lies outside its string table")
            allowance -= end - offset
            if allowance < 0:
                raise self._source.damaged("its names are far longer than their string table")
            found.append(data[offset:end].decode("utf-8", "surrogateescape"))
        return found

    def add(self, text: str) -> int:
        """The offset of `text`, which is appended unless the table has it."""
        return self.add_all([text])[text]

    def add_all(self, texts: Collection[str]) -> dict[str, int]:
        """The offset of each text, appending those that the table lacks."""
        wanted = {encode(text) + b"\0": text for text in texts}
        if len(wanted) <= _FEW:
            offsets = {text: self.data.find(raw) for raw, text in wanted.items()}
        else:
            offsets = dict.fromkeys(texts, -1)
            start = 0
            while end := self.data.find(0, start) + 1:
                if (text := wanted.get(self.data[start:end])) is not None:
                    offsets[text] = start
                start = end
        parts, size = [self.data], len(self.data)
        for raw, text in wanted.items():
            if offsets[text] < 0:
                offsets[text] = size
                parts.append(raw)
                size += len(raw)
        self.data = b"".join(parts)
        return offsets
