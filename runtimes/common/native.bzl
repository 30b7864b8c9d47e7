"""How the shim and the loader are compiled, by Bazel and by `gpu-sandbox assemble` alike.

Only literals may stand here: Python reads this file too.
"""

COPTS = [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-O2",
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

SHARED_LINKOPTS = [
    "-Wl,--gc-sections",
    "-Wl,--hash-style=gnu",
    "-Wl,-Bsymbolic",
    "-Wl,-s",
    "-Wl,-z,noexecstack",
    # Other libraries keep pointers into these.
    "-Wl,-z,nodelete",
    "-Wl,-z,now",
    "-Wl,-z,relro",
]

SHIM_LINKOPTS = ["-Wl,-z,initfirst"]

# What is compiled for every sandbox, and its path there. `{shim}` is the runtime's shim.
OWN_FILES = {
    "loader": {"path": "lib/libgpu_sandbox.so.0"},
    "shim": {"path": "lib/{shim}"},
}
