"""Read an ELF file's dynamic facts, and edit them without moving its code or data."""

from gpu_sandbox.elf.editor import apply, check
from gpu_sandbox.elf.edits import Edits
from gpu_sandbox.elf.facts import Facts, Segment, Symbol, read, symbols
from gpu_sandbox.elf.source import is_elf

__all__ = ["Edits", "Facts", "Segment", "Symbol", "apply", "check", "is_elf", "read", "symbols"]
