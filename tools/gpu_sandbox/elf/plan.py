"""A finished plan: what to write where."""

from dataclasses import dataclass
from typing import NamedTuple


class Patch(NamedTuple):
    """Bytes to write at an offset, and what they are."""

    offset: int
    data: bytes
    what: str

    @property
    def end(self) -> int:
        """The offset after the bytes."""
        return self.offset + len(self.data)


@dataclass(frozen=True)
class Plan:
    """The edited file is the original, cut to `kept` bytes, with these patches on top."""

    kept: int
    patches: tuple[Patch, ...]
    warnings: tuple[str, ...]
    """The side effects that the user should hear of."""
