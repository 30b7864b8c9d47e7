"""A checksum inside a JSON document of ours, so that a user's edit is not overwritten."""

import zlib
from typing import Any

from gpu_sandbox.base.text import json_bytes


def with_checksum(document: dict[str, Any]) -> dict[str, Any]:
    """The document, with a CRC-32 of its other fields under `checksum`."""
    others = {key: value for key, value in document.items() if key != "checksum"}
    return others | {"checksum": f"{zlib.crc32(json_bytes(others)):08x}"}


def was_edited(document: dict[str, Any]) -> bool:
    """Whether it differs from its checksum. Format 1 has none to tell by."""
    return "checksum" in document and document != with_checksum(document)
