"""The policy: the text that tells the shim, audit library, loader and launcher what to seal.

Each line is a keyword and its fields, separated by tabs. Readers skip keywords and trailing fields
that they do not know, so only a change of meaning needs a new format number.
`runtimes/common/core/core.h` lists the keywords.

A sandbox's file has what is particular to it. What goes with a release of the C, such as the
variables, is built into that.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gpu_sandbox.base.resources import load_data
from gpu_sandbox.spec.components import Runtime, load_runtime, runtime_names
from gpu_sandbox.spec.names import role_by_path, stem

POLICY_PATH = "lib/gpu_sandbox.policy"
_HEADER, _FORMAT = "gpu-sandbox-policy", "1"
_VARIABLE_FIELDS = "name", "path", "when", "flag", "seal", "unless_host_has"


def policy_text(runtime: Runtime, seal: str) -> bytes:
    """The contents of `POLICY_PATH`, with `seal` as the default."""
    head = [(_HEADER, _FORMAT), ("runtime", runtime.name), ("seal", seal)]
    return text_of([*head, *_component_rules(runtime)])


def text_of(rules: Iterable[Sequence[str]]) -> bytes:
    """Rules as lines."""
    return b"".join(b"\t".join(map(_escape, rule)) + b"\n" for rule in rules)


def copied_text(root: Path) -> bytes:
    """The policy for a copy of the sandbox at `root`, which no longer follows installed wheels."""
    lines = (root / POLICY_PATH).read_bytes().splitlines(keepends=True)
    return b"".join(line for line in lines if not line.startswith(b"installed\t"))


def is_readable(root: Path) -> bool:
    """Whether this release's C can read the policy of the sandbox at `root`."""
    text = (root / POLICY_PATH).read_bytes()
    rules = [line.split(b"\t") for line in text.splitlines()]
    is_whole = text.endswith(b"\n") and any(rule[0] == b"runtime" for rule in rules)
    return is_whole and (rules[0][0] != _HEADER.encode() or rules[0][1:2] == [_FORMAT.encode()])


def _component_rules(runtime: Runtime) -> Iterator[tuple[str, ...]]:
    for component in runtime.components.values():
        if component.replaces:
            continue
        sharing = "shared" if component.shared_with_process else ""
        for pattern in component.families:
            yield "family", pattern, component.name, component.features, sharing
        for name in component.renamed.get(runtime.plugin, ()):
            yield "plugin", name
        for need, loads in (("", component.loads), ("optional", component.optional_loads)):
            for caller, patterns in loads.items():
                yield from (("load", caller, pattern, need) for pattern in patterns)


def _built_in_rules(runtime: Runtime) -> Iterator[Sequence[str]]:
    yield from _component_rules(runtime)
    yield from (("driver", pattern) for pattern in runtime.driver)
    for keyword, names in load_data("common/policy.bzl")["NAME_RULES"].items():
        yield from ((keyword, name) for name in names)
    for component in runtime.components.values():
        used = component.uses.get(stem(runtime.plugin), ())
        yield from (("tool", path) for path in used if role_by_path(path) == "tool")
    for row in load_data("common/environment.bzl")["VARIABLES"][runtime.name]:
        yield "set", *(row.get(field, "") for field in _VARIABLE_FIELDS)


def _escape(field: str) -> bytes:
    return re.sub(rb"[\x00-\x1f\\\x7f]", lambda byte: b"\\%03o" % byte[0][0], os.fsencode(field))


def built_in_source() -> str:
    """C source with `gsb_runtimes`, as core.h declares it."""
    rows = ""
    for each in map(load_runtime, runtime_names()):
        names = map(os.fsencode, (each.name, each.plugin, f"lib/{each.shim}", each.entry))
        texts = (",".join(map(str, text)) for text in (*names, text_of(_built_in_rules(each))))
        rows += "{" + ",\n".join(f"(const char[]){{{text},0}}" for text in texts) + "},\n"
    kind = "struct runtime { const char *name, *plugin, *shim, *entry, *rules; }"
    # Weak, since a program may link both the shim and the loader.
    return f"__attribute__((weak)) const {kind} gsb_runtimes[] = {{\n{rows}{{0}}}};\n"
