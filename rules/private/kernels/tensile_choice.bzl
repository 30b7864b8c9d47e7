"""Which GPUs, data types and logic files the attributes of a `tensile_library` mean."""

load("//runtimes/rocm/private:hip_compiler.bzl", "gpu_targets", "gpu_words", "processor_and_modes")

visibility("private")

_FALLBACK = "fallback"  # The GPU of a logic file that suits them all.

# The type of the matrices A and B: Tensile's numbers for it, and what Tensile and rocBLAS also call it.
_DATA_TYPES = {
    "bf16": ([7], ["b", "bfloat16", "bf16_r"]),
    "f16": ([4], ["h", "half", "fp16", "f16_r"]),
    "f32": ([0], ["s", "single", "fp32", "f32_r"]),
    "f32c": ([2], ["c", "complexsingle", "f32_c"]),
    "f64": ([1], ["d", "double", "fp64", "f64_r"]),
    "f64c": ([3], ["z", "complexdouble", "f64_c"]),
    "i8": ([5, 8], ["int8", "i8_r"]),  # 5 is four of them, packed.
}

# Debian's rocBLAS takes these GPUs for another, and would never open kernels built for them.
_TAKEN_FOR = {
    "gfx1010": ["gfx1011", "gfx1012", "gfx1013"],
    "gfx1030": ["gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"],
    "gfx900": ["gfx902", "gfx909", "gfx90c"],
}

def choose_gpus(ctx, generator):
    """The processors to build for. Kernels are built for any mode, so features are dropped.

    Args:
      ctx: The rule's context.
      generator: A GeneratorInfo.

    Returns:
      A sorted list. It fails on a GPU that Tensile or the compiler does not know.
    """
    instead = {gpu: other for other, gpus in _TAKEN_FOR.items() for gpu in gpus if generator.is_locked}
    known = [gpu for gpu in generator.capabilities if gpu not in instead]
    for word in gpu_words(ctx):
        gpu = processor_and_modes(word)[0]
        if gpu in instead:
            fail("\n%s: Debian's rocBLAS runs the kernels of %s on %r. Name %s instead." % (ctx.label, instead[gpu], word, instead[gpu]))
        if gpu not in known:
            fail("\n%s: Tensile does not know the GPU target %r. Choose from %s." % (ctx.label, word, ", ".join(known)))
    return sorted({processor_and_modes(target)[0]: None for target in gpu_targets(ctx, allow_all = False)})

def choose_data_types(ctx):
    """Each wanted data type, to Tensile's numbers for it. Empty stands for all.

    Args:
      ctx: The rule's context.

    Returns:
      A dict. It fails on an unknown type.
    """
    names = {word: name for name, (_, others) in _DATA_TYPES.items() for word in [name] + others}
    for word in ctx.attr.data_types:
        if word.lower() not in names:
            fail("\n%s: %r in `data_types` is no data type of Tensile. Choose from %s." % (ctx.label, word, ", ".join(_DATA_TYPES.keys())))
    return {name: _DATA_TYPES[name][0] for name in sorted([names[word.lower()] for word in ctx.attr.data_types])}

def _fits(pattern, text):
    """Whether `text` is `pattern`, in which `*` stands for any characters."""
    pieces = pattern.split("*")
    if len(pieces) == 1 or not text.startswith(pieces[0]):
        return text == pattern
    rest = text[len(pieces[0]):]
    for piece in pieces[1:-1]:
        if piece not in rest:
            return False
        rest = rest[rest.index(piece) + len(piece):]
    return rest.endswith(pieces[-1])

def _matches(pattern, path):
    text = path if "/" in pattern else path.rpartition("/")[2]
    return _fits(pattern, text) or _fits(pattern + ".yaml", text)

def choose_logic(ctx, generator, gpus, data_types):
    """Which of rocBLAS's logic files to build for which GPU.

    Args:
      ctx: The rule's context.
      generator: A GeneratorInfo.
      gpus: From `choose_gpus`.
      data_types: From `choose_data_types`.

    Returns:
      A list of a path and a GPU each. It fails on a pattern that matches nothing.
    """
    numbers = [number for each in data_types.values() for number in each]
    suitable = [
        (path, gpu)
        for path, each in generator.logic.items()
        for gpu in gpus
        if each.gpu in [gpu, _FALLBACK] and (not numbers or each.data_type in numbers)
    ]
    for pattern in ctx.attr.patterns:
        # Where the flag names the GPUs, a pattern may wait for another of its values.
        candidates = [path for path, _ in suitable] if ctx.attr.gpu_targets else generator.logic
        if not any([_matches(pattern, path) for path in candidates]):
            fail("\n%s: %r in `logic` is no file of this package, and matches none of rocBLAS's logic files for %s. Choose from these, or name your own by label or with glob():\n  %s" % (
                ctx.label,
                pattern,
                ", ".join(gpus + data_types.keys()),
                "\n  ".join({path: None for path, _ in suitable}.keys()),
            ))
    return [(path, gpu) for path, gpu in suitable if any([_matches(pattern, path) for pattern in ctx.attr.patterns])]
