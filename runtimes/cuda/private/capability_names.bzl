"""Reads the ways in which people write compute capabilities. The result is always as in `9.0a`."""

load("//runtimes/cuda:capabilities.bzl", "CAPABILITIES")

visibility(["//rules/private/kernels", "//tests/kernels"])

def _numbers(version):
    return [int(part) for part in version.rstrip("af").split(".")]

def order(capability):
    """A key that sorts capabilities from the lowest, a plain one before its variants."""
    return _numbers(capability) + [{"a": 2, "f": 1}.get(capability[-1], 0)]

def sm_name(capability):
    """What nvcc writes after `sm_` and `compute_`."""
    return capability.replace(".", "")

def _is_supported(capability, cuda):
    plain = capability.rstrip("af")
    row = CAPABILITIES[plain]
    since = row.get("since", "0.0") if plain == capability else row[capability[-1]]
    return _numbers(since) <= _numbers(cuda) and _numbers(cuda) <= _numbers(row.get("until", cuda))

def default_capabilities(cuda):
    """Each plain capability that the release `cuda` supports, Jetson aside."""
    return [name for name, row in CAPABILITIES.items() if _is_supported(name, cuda) and not row.get("jetson")]

def _capabilities_named_by(word, cuda):
    """The capabilities that one word stands for; none if it is not understood."""
    named = [name for name, row in CAPABILITIES.items() if row["architecture"].lower() == word and not row.get("jetson")]
    if named:
        return [name for name in named if _is_supported(name, cuda)] or named
    for prefix in ["compute_", "lto_", "sm_", "sm"]:
        word = word.removeprefix(prefix)
    suffix = word[-1] if word.endswith(("a", "f")) else ""
    for name, row in CAPABILITIES.items():
        if word.removesuffix(suffix) in (name, sm_name(name)) and (not suffix or suffix in row):
            return [name + suffix]
    return []

def parse(items, cuda):
    """Reads a list such as `["8.6", "sm_90a", "8.0;9.0+PTX"]`.

    Args:
      items: Strings, each with one capability or several.
      cuda: The release that must support them, such as "13.0".

    Returns:
      A struct of `capabilities`, `ptx`, `lto` and `error`. `ptx` has those that are marked for PTX
      too, else the lowest that is not marked `-real`. Both are sorted. `lto` is whether any
      starts with `lto_`.
    """
    text = " ".join(items)
    for separator in ";,:\t\r\n".elems():
        text = text.replace(separator, " ")
    capabilities, ptx, not_real, errors = {}, {}, [], []
    for given in [word for word in text.split(" ") if word]:
        is_real = given.lower().endswith("-real")
        word = given.lower().removesuffix("-real" if is_real else "+ptx")
        meant = _capabilities_named_by(word, cuda)
        if not meant:
            errors.append("Unknown compute capability %r." % given)
        elif not _is_supported(meant[-1], cuda):
            errors.append("CUDA %s cannot build %s (%s)." % (cuda, given, CAPABILITIES[meant[-1].rstrip("af")]["architecture"]))
        else:
            capabilities.update([(name, None) for name in meant])
            not_real += [] if is_real else meant
            if given.lower().endswith("+ptx") or word.startswith("compute_"):
                ptx[meant[-1]] = None
    if errors:
        every = [name + suffix for name, row in CAPABILITIES.items() for suffix in ["", "f", "a"] if not suffix or suffix in row]
        errors.append("Choose from %s, or lock another CUDA." % ", ".join([name for name in every if _is_supported(name, cuda)]))
    return struct(capabilities = sorted(capabilities, key = order), ptx = sorted(ptx, key = order) or sorted(not_real, key = order)[:1], lto = "lto_" in text.lower(), error = " ".join(errors))
