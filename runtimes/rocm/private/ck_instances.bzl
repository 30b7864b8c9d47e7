"""Which of Composable Kernel's instance files a choice means, and how each is compiled.

The facts are those of Composable Kernel 1.2's CMake files. A GPU is given by the start of its name.
"""

visibility("public")  # The BUILD file of @composable_kernel loads it.

INCLUDE_FOLDERS = ["generated", "include", "library/include"]
INSTANCES = "library/src/tensor_operation_instance/gpu/"

COPTS = [
    "-std=c++20",
    "-w",
    "-fno-offload-uniform-block",
] + [word for option in [
    "--lsr-drop-solution=1",
    "-enable-post-misched=0",
    "-amdgpu-early-inline-all=true",
    "-amdgpu-function-calls=false",
] for word in ["-mllvm", option]]

_FP8_GPUS = ["gfx94", "gfx95", "gfx9-4", "gfx12"]

# A file whose name has all of the words is only for these GPUs.
_ONLY_FOR = [
    (["_dl"], ["gfx10"]),
    (["_dpp"], ["gfx10"]),
    (["_mx"], ["gfx950"]),
    (["_tf32_"], ["gfx942"]),
    (["_wmma"], ["gfx11", "gfx12"]),
    (["_xdl"], ["gfx908", "gfx90a", "gfx94", "gfx95", "gfx9-4", "gfx11", "gfx12"]),
    (["gemm_multiply_multiply", "f8"], _FP8_GPUS),
    (["gemm_universal_preshuffle", "f8"], _FP8_GPUS),
    (["gemm_wmma_universal", "f8"], ["gfx12"]),
    (["gemm_xdl_universal", "f8"], _FP8_GPUS),
]

_FP8_WORDS = ["f8", "fp8", "_mx"]

# A macro, the GPUs that turn it on, and the words in the names of the files that it affects.
_MACROS = {
    "CK_GFX950_SUPPORT": (["gfx950"], _FP8_WORDS),
    "CK_USE_FNUZ_FP8": (["gfx90a", "gfx94"], _FP8_WORDS),
    "CK_USE_GFX94": (["gfx94", "gfx95"], _FP8_WORDS),
    "CK_USE_NATIVE_MX_SUPPORT": (["gfx950"], _FP8_WORDS),
    "CK_USE_OCP_FP8": (["gfx12", "gfx950"], _FP8_WORDS),
    "CK_USE_WMMA": (["gfx11", "gfx12"], ["_wmma"]),
    "CK_USE_WMMA_FP8": (["gfx12"], ["_wmma"]),
    "DL_KERNELS": (["gfx10"], ["_dl"]),
    "DPP_KERNELS": (["gfx10"], ["_dpp"]),
}

def _starting_with(targets, starts):
    return [target for target in targets if target.startswith(tuple(starts))]

def targets_for(path, targets):
    """Those of `targets` that the instance file at `path` is for."""
    limits = [starts for words, starts in _ONLY_FOR if all([word in path for word in words])]
    return [target for target in targets if all([_starting_with([target], starts) for starts in limits])]

def macros_for(targets, path = None):
    """The macros of a program for `targets`, or only those that affect the instance file `path`."""
    return [
        name + "=1"
        for name, (starts, words) in _MACROS.items()
        if _starting_with(targets, starts) and (not path or any([word in path for word in words]))
    ]

def _has_words(path, words):
    return "_%s_" % words.lower() in path.replace("/", "_").replace(".", "_")

def choose(label, paths, operations, filters):
    """The instance files of a choice. It fails on a name that matches none.

    Args:
      label: The target, for messages.
      paths: Every instance file, as `<operation>/.../<name>.cpp`.
      operations: Names of folders.
      filters: An attribute's name to its values. A file must have one of each that is not empty.

    Returns:
      A list of paths.
    """
    known = sorted({path.partition("/")[0]: None for path in paths})
    for operation in operations:
        if operation not in known:
            fail("\n%s: Composable Kernel has no operation %r. Choose from %s." % (label, operation, ", ".join(known)))
    chosen = [path for path in paths if path.partition("/")[0] in operations]
    for attribute, values in filters.items():
        for value in values:
            if not any([_has_words(path, value) for path in chosen]):
                fail("\n%s: %r in `%s` is in the name of none of these instance files:\n  %s" % (label, value, attribute, "\n  ".join(chosen)))
        chosen = [path for path in chosen if not values or any([_has_words(path, value) for value in values])]
    return chosen
