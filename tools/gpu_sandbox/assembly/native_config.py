"""The C tables that make the shared core one vendor's shim, and that the loader reads."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from gpu_sandbox.launch import environment
from gpu_sandbox.spec.components import LOADER, Runtime, load_runtime, runtime_names, stem

_NOTICE = "/* Generated from the component data. */"


def _literal(value: str | bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    # Octal escapes cannot run on into the next character; `?` could start a trigraph.
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in value.encode()) + '"'


def _row(*values: str | bool) -> str:
    return "{" + ", ".join(map(_literal, values)) + "}"


def _table(declaration: str, rows: Iterable[str], end: str = "{0}") -> str:
    body = "".join(f"    {row},\n" for row in [*rows, end])
    return f"{declaration}[] = {{\n{body}}};"


def shim_source(runtime: Runtime) -> str:
    """The definitions that `shim_config.h` declares."""
    components = [each for each in runtime.components.values() if not each.replaces]
    # The plugin counts as a member, so that what it links to is sealed when the shim opens it.
    families = [
        _row(pattern, each.name, each.features, each.shared_with_process)
        for each in components
        for pattern in (*each.families, *([stem(runtime.plugin)] if each.plugin else []))
    ]
    loads = [
        _row(caller, pattern, optional)
        for each in components
        for optional, table in ((False, each.loads), (True, each.optional_loads))
        for caller, patterns in table.items()
        for pattern in patterns
    ]
    parts = [
        _NOTICE,
        '#include "shim_config.h"',
        _table("const struct shim_family shim_families", families),
        _table("const struct shim_load shim_loads", loads),
        _table("const char *const shim_driver", map(_literal, runtime.driver), "NULL"),
        f"const char shim_soname[] = {_literal(runtime.shim)};",
        f"const char shim_plugin[] = {_literal(PurePosixPath(runtime.plugin).name)};",
        f"const char shim_loader[] = {_literal(LOADER)};",
        f"SHIM_EXPORT({runtime.entry})",
    ]
    return "\n\n".join(parts) + "\n"


def loader_source() -> str:
    """The definitions that `gpu_sandbox_config.h` declares."""
    parts, rows = [_NOTICE, '#include "gpu_sandbox_config.h"'], []
    for name in runtime_names():
        runtime = load_runtime(name)
        variables = [
            _row(v.name, v.path, v.when, v.flag) for v in environment.variables(name) if not v.seal
        ]
        parts.append(_table(f"static const struct gsb_variable {name}", variables))
        fields = map(_literal, (name, runtime.plugin, f"lib/{runtime.shim}", runtime.entry))
        rows.append(f"{{{', '.join(fields)}, {name}}}")
    return "\n\n".join([*parts, _table("const struct gsb_runtime gsb_runtimes", rows)]) + "\n"
