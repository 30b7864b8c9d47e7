"""Builds `libz.so.1`, which cuDNN needs and no wheel has, from zlib-ng's sources."""

from collections.abc import Sequence
from pathlib import Path

from gpu_sandbox.assembly import native
from gpu_sandbox.base.resources import load_data

_TEMPLATES = {
    "gzread_mangle.h.in": "gzread_mangle.h",
    "zconf.h.in": "zconf.h",
    "zlib.h.in": "zlib.h",
    "zlib.map.in": "zlib.lds",
    "zlib_name_mangling.h.empty": "zlib_name_mangling.h",
}


def configure(sources: Path) -> None:
    """Write the files that zlib-ng's own configuration would, for plain zlib names."""
    for template, name in _TEMPLATES.items():
        text = (sources / template).read_bytes()
        (sources / name).write_bytes(text.replace(b"@ZLIB_SYMBOL_PREFIX@", b""))
    for unit, names in load_data("cuda/zlib.bzl")["ZLIB_UNITS"].items():
        (sources / unit).write_text("".join(f'#include "{name}"\n' for name in names))


def build(compiler: Sequence[str], sources: Path, out: Path) -> None:
    """Compile the unpacked `sources` into the library `out`."""
    configure(sources)
    data = load_data("cuda/zlib.bzl")
    flags = [*data["ZLIB_COPTS"], f"-I{sources}", f"-Wl,--version-script={sources / 'zlib.lds'}"]
    files = [sources / unit for unit in data["ZLIB_UNITS"]]
    native.compile_shared(compiler, files, [*flags, *data["ZLIB_LINKOPTS"]], out)
