"""The policy: the text file that tells the shim, audit library, loader and launcher what to seal.

Each line is a keyword and its fields, separated by tabs. Readers skip keywords and trailing fields
that they do not know, so only a change of meaning needs a new format number.
`runtimes/common/core/core.h` lists the keywords.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path

from gpu_sandbox.base.resources import load_data
from gpu_sandbox.spec.components import Runtime, load_runtime, runtime_names
from gpu_sandbox.spec.names import role_by_path, stem

POLICY_PATH = "lib/gpu_sandbox.policy"
SEALS = ("plugin", "process")
_HEADER, _FORMAT = "gpu-sandbox-policy", "1"


def own_paths(runtime: Runtime) -> dict[str, str]:
    """The path in a sandbox of each program that reads the policy: `OWN_FILES` in native.bzl."""
    files = load_data("common/native.bzl")["OWN_FILES"]
    return {unit: file["path"].format_map(vars(runtime)) for unit, file in files.items()}


def plugin_tools(runtime: Runtime) -> list[str]:
    """The paths of the programs that the plugin runs, such as ptxas."""
    plugin = stem(runtime.plugin)
    used = (path for each in runtime.components.values() for path in each.uses.get(plugin, ()))
    return [path for path in used if role_by_path(path) == "tool"]


def policy_text(runtime: Runtime, seal: str = "plugin", trimmed: Sequence[str] = ()) -> bytes:
    """The contents of `POLICY_PATH`. `seal` is the default; `trimmed` has paths in the sandbox."""
    common = load_data("common/policy.bzl")
    rules = [
        (_HEADER, _FORMAT),
        ("runtime", runtime.name, runtime.plugin, f"lib/{runtime.shim}", runtime.entry),
        ("seal", seal),
        *(("driver", pattern) for pattern in runtime.driver),
        *(("profiler", name) for name in common["PROFILER_FILES"]),
        *(("hooked", name) for name in common["HOOKED_LIBRARIES"]),
        *(("probe", name) for name in common["PLUGIN_PROBES"]),
        *(("prober", name) for name in common["PROBING_CALLERS"]),
        *_component_rules(runtime),
        *(("tool", path) for path in plugin_tools(runtime)),
        *(("variable", *astuple(variable)) for variable in runtime.variables),
        *(("trimmed", path) for path in sorted(trimmed)),
    ]
    return b"".join(b"\t".join(map(_escape, rule)) + b"\n" for rule in rules)


def default_seal(root: Path) -> str:
    """The seal that the policy of the sandbox at `root` names."""
    return (
        "plugin" if b"seal\tplugin" in (root / POLICY_PATH).read_bytes().splitlines() else "process"
    )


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


def _escape(field: str) -> bytes:
    return re.sub(rb"[\x00-\x1f\\\x7f]", lambda byte: b"\\%03o" % byte[0][0], os.fsencode(field))


def shipped_policies_source() -> str:
    """C source with the policy of each runtime's shipped components."""
    texts = (policy_text(load_runtime(name)) for name in runtime_names())
    arrays = "".join(f"  (const char[]){{{','.join(map(str, text))},0}},\n" for text in texts)
    # Weak, since a program may link both the shim and the loader.
    return f"__attribute__((weak)) const char *const gsb_shipped_policies[] = {{\n{arrays}  0}};\n"
