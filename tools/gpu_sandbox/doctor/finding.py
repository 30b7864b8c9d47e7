"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """What one check saw. Only an `error` keeps the sandbox from working."""

    subject: str
    status: Literal["ok", "note", "warning", "error"]
    detail: str
    remedy: str = ""
