"""Reading files that people type or pass through editors."""

import codecs
import json
from pathlib import Path
from typing import Any

from gpu_sandbox.base.errors import GpuSandboxError, from_os_error

MAX_TEXT_BYTES = 64 << 20


def read_text(path: Path) -> str:
    """The text of a UTF-8 or UTF-16 file, without a byte order mark and with plain newlines."""
    try:
        with open(path, "rb") as stream:
            data = stream.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise from_os_error(error, path) from error
    if len(data) > MAX_TEXT_BYTES:
        raise GpuSandboxError(
            path, f"is larger than {MAX_TEXT_BYTES >> 20} MiB", "Check that it is the right file."
        )
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise GpuSandboxError(
            path, f"line {line} is not UTF-8 text", "Save the file as UTF-8."
        ) from error
    if "\0" in text:
        raise GpuSandboxError(path, "holds NUL bytes, so it is not text", "Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, remedy: str) -> Any:
    """Parse a JSON file; `remedy` says how to get a good one."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON (line {error.lineno}: {error.msg})"
        raise GpuSandboxError(path, cause, remedy) from error
    except (RecursionError, ValueError) as error:
        raise GpuSandboxError(path, "holds JSON too deep or long to read", remedy) from error


def json_bytes(value: object) -> bytes:
    """The one spelling of a JSON document, so that equal values give equal files."""
    return (json.dumps(value, indent=2, sort_keys=True) + "\n").encode()
