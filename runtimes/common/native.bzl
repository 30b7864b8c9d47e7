"""How our own C is compiled, by Bazel and by `gpu-sandbox assemble` alike.

Only literals may stand here: Python reads this file too.
"""

COPTS = [
    "-std=c11",
    "-D_GNU_SOURCE",
    # None of this code is hot, and -O2 takes twice as long to compile.
    "-Og",
    "-g0",
    "-U_FORTIFY_SOURCE",
    "-fPIC",
    # Link-time optimisation would part the .symver directives from the calls that they pin.
    "-fno-lto",
    "-ffunction-sections",
    "-fvisibility=hidden",
    "-Wall",
    "-Wextra",
    # Messages are cut to fit their buffers on purpose.
    "-Wno-unknown-warning-option",
    "-Wno-format-truncation",
]

LINKOPTS = [
    "-Wl,--gc-sections",
    "-Wl,--hash-style=gnu",
    "-Wl,-s",
    "-Wl,-z,noexecstack",
    "-Wl,-z,now",
    "-Wl,-z,relro",
]

# A shared library gets these too.
LIBRARY_LINKOPTS = [
    "-Wl,-Bsymbolic",
    # Other libraries keep pointers into ours.
    "-Wl,-z,nodelete",
]

# What is compiled for every sandbox, each from the unit.c of the folder of its name. What goes in
# lib/ is a shared library. `{shim}` and `{entry}` are the runtime's.
OWN_FILES = {
    "audit": {"path": "lib/libgpu_sandbox_audit.so"},
    "launcher": {"linkopts": ["-nostartfiles"], "path": "bin/gpu-sandbox-run"},
    "loader": {"path": "lib/libgpu_sandbox.so.0"},
    "shim": {"defines": ["SHIM_ENTRY={entry}"], "linkopts": ["-Wl,-z,initfirst"], "path": "lib/{shim}"},
    "tracer": {"path": "lib/libgpu_sandbox_trace.so"},
}
