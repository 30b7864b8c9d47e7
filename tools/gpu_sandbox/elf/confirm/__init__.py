"""An independent check of an edit. It shares no reading or planning code with the editor.

LIEF reads the dynamic tables of both files and pyelftools their headers. A plain model says what
the edits should give, and the bytes outside the tables are compared directly.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.elf.confirm.expected import expected
from gpu_sandbox.elf.confirm.hash_tables import lookup_faults
from gpu_sandbox.elf.confirm.headers import Headers
from gpu_sandbox.elf.confirm.structure import byte_faults, header_faults
from gpu_sandbox.elf.confirm.view import Meaning, View, read_relocations, read_view
from gpu_sandbox.elf.edits import Edits
from gpu_sandbox.elf.source import StrPath, open_source


def confirm(original: StrPath, edited: StrPath, steps: Sequence[Edits]) -> None:
    """Raise an error unless `edited` is `original` after `steps`."""
    with open_source(original) as old, open_source(edited) as new:
        if fault := next(_faults(Headers(old), Headers(new), steps), None):
            raise GpuSandboxError(
                edited,
                f"is not {old.path} with the edits made: {fault}",
                "Do not use it. If gpu-sandbox wrote it, please report this as a bug.",
            )


def _faults(old: Headers, new: Headers, steps: Sequence[Edits]) -> Iterator[str]:
    before, after = read_view(old), read_view(new)
    wanted = expected(before.meaning, steps, old)
    yield from _differences(wanted, after.meaning)
    yield from header_faults(old, new, after)
    yield from lookup_faults(old, new, before, after)
    reordered = wanted.symbols != after.meaning.symbols
    if reordered:
        yield from _relocation_faults(old, new, wanted, after)
    yield from byte_faults(old, new, before, reordered=reordered)


def _differences(wanted: Meaning, found: Meaning) -> Iterator[str]:
    for field in dataclasses.fields(Meaning):
        want, got = getattr(wanted, field.name), getattr(found, field.name)
        if want == got:
            continue
        if field.name not in ("symbols", "other_entries", "version_needs"):
            yield f"{field.name} is {got!r}, not {want!r}"
        elif missing := Counter(want) - Counter(got):
            yield f"its {field.name} lack {next(iter(missing))}"
        elif extra := Counter(got) - Counter(want):
            yield f"its {field.name} have an extra {next(iter(extra))}"


def _relocation_faults(old: Headers, new: Headers, wanted: Meaning, after: View) -> Iterator[str]:
    before_rows, after_rows = read_relocations(old), read_relocations(new)
    if len(before_rows) != len(after_rows):
        yield "the number of relocations changed"
    for (*want, was), (*got, now) in zip(before_rows, after_rows, strict=False):
        if want != got or wanted.symbols[was : was + 1] != after.meaning.symbols[now : now + 1]:
            yield f"the relocation at {want[0]:#x} changed, or binds another symbol"
