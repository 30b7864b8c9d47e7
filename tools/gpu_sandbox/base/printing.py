"""Text from files and file names, made safe for a terminal."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, TextIO

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """`text` with each control character but tab and newline spelled out, as in `\\x1b`."""
    return _CONTROL_CHARACTER.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


@contextlib.contextmanager
def naming_standard_output() -> Iterator[None]:
    """Let a failed write, as to a full disk, say what was being written."""
    try:
        yield
    except OSError as error:
        error.filename = "standard output"
        raise


class PrintableStream:
    """Standard output, with all that is written passed through `printable`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with naming_standard_output():
            return self._stream.write(printable(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
