"""The flag that lists a build's compute capabilities, and what rules get from it."""

load("@cuda_lock//:lock.bzl", "CUDA_VERSION")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":capability_names.bzl", "default_capabilities", "order", "parse", "sm_name")

visibility(["//rules/private/kernels", "//runtimes/cuda"])

CudaCapabilitiesInfo = provider(
    doc = "A build's compute capabilities. `//runtimes/cuda:capabilities` has it.",
    fields = {
        "capabilities": "Those to build cubins for, from the lowest, spelled as in `9.0a`.",
        "cuda_version": "The locked release, such as `13.0`.",
        "gencode": "nvcc's `-gencode` flags for the cubins and the PTX.",
        "lto": "Whether one was written as `lto_90`, which asks for device LTO. `gencode` does not show it.",
        "ptx": "Those to build PTX for: any that were marked `+PTX`, else the lowest that is not marked `-real`.",
    },
)

# A define reaches every dependent through any cc_library, which a provider would not.
_MINIMUM = "GPU_SANDBOX_MINIMUM_CAPABILITY="

def parse_or_fail(label, items):
    """`parse` for the locked CUDA, failing on behalf of the target `label`.

    Args:
      label: Whose list it is.
      items: The list.

    Returns:
      What `parse` returns.
    """
    parsed = parse(items, CUDA_VERSION)
    if parsed.error:
        fail("\n%s: %s" % (label, parsed.error))
    return parsed

def at_least(label, minimum, capabilities, ptx):
    """Drops the capabilities below `minimum`, and fails if none is left.

    Args:
      label: The target that they are for.
      minimum: A capability, or "".
      capabilities: Those for cubins.
      ptx: Those for PTX. If all are dropped, the lowest cubin's takes their place.

    Returns:
      The two lists.
    """
    if not minimum:
        return capabilities, ptx
    kept, kept_ptx = [[each for each in given if order(each) >= order(minimum)] for given in (capabilities, ptx)]
    if not kept and not kept_ptx:
        fail("\n%s: NCCL EP needs compute capability %s or higher, and the list has only %s. Add one, as in --@rules_gpu_sandbox//runtimes/cuda:capabilities=%s." % (
            label,
            minimum,
            ", ".join(capabilities or ptx),
            minimum,
        ))
    return kept, kept_ptx or (kept[:1] if ptx else [])

def minimum_of(compilation_context):
    """The lowest capability that some C++ dependencies allow, or ""."""
    found = [each.removeprefix(_MINIMUM) for each in compilation_context.defines.to_list() if each.startswith(_MINIMUM)]
    return max(found, key = order) if found else ""

def gencode_flags(capabilities, ptx, code = "sm"):
    """nvcc's flags that build a cubin, or other `code`, for each of `capabilities`, and PTX for each of `ptx`."""
    return [
        "-gencode=arch=compute_%s,code=%s_%s" % (sm_name(each), kind, sm_name(each))
        for kind, listed in [(code, capabilities), ("compute", ptx)]
        for each in listed
    ]

def _providers(capabilities, ptx, lto = False):
    gencode = gencode_flags(capabilities, ptx)
    return [
        CudaCapabilitiesInfo(capabilities = capabilities, ptx = ptx, lto = lto, gencode = gencode, cuda_version = CUDA_VERSION),
        platform_common.TemplateVariableInfo({"CUDA_GENCODE": " ".join(gencode)}),
    ]

def _flag_impl(ctx):
    parsed = parse_or_fail("--%s" % ctx.label, ctx.build_setting_value)
    usual = default_capabilities(CUDA_VERSION)
    return _providers(parsed.capabilities, parsed.ptx, parsed.lto) if parsed.capabilities else _providers(usual, usual[:1])

capabilities_flag = rule(implementation = _flag_impl, build_setting = config.string_list(flag = True))

def _from_minimum_impl(ctx):
    listed = ctx.attr.flag[CudaCapabilitiesInfo]
    context = cc_common.create_compilation_context(defines = depset([_MINIMUM + ctx.attr.minimum]))
    return _providers(*at_least(ctx.label, ctx.attr.minimum, listed.capabilities, listed.ptx)) + [CcInfo(compilation_context = context)]

capabilities_from_minimum = rule(
    implementation = _from_minimum_impl,
    doc = "The flag's capabilities from `minimum` up. As a C++ dependency, it limits `cuda_kernels` and `cuda_library` too.",
    attrs = {
        "flag": attr.label(providers = [CudaCapabilitiesInfo]),
        "minimum": attr.string(mandatory = True),
    },
    provides = [CcInfo],
)
