"""The flags of the CUDA rules, under rules_cuda's names."""

visibility(["//rules/private/kernels", "//runtimes/cuda"])

FlagInfo = provider(doc = "A flag's value.", fields = ["value"])

_COMPILERS = ["nvcc", "clang"]

def _flag_impl(ctx):
    return [FlagInfo(value = ctx.build_setting_value)]

def _compiler_impl(ctx):
    if ctx.build_setting_value not in _COMPILERS:
        fail("\n--%s: Unknown compiler %r. Choose %s." % (ctx.label, ctx.build_setting_value, " or ".join(_COMPILERS)))
    return _flag_impl(ctx)

_bool_flag = rule(implementation = _flag_impl, build_setting = config.bool(flag = True))
_compiler_flag = rule(implementation = _compiler_impl, build_setting = config.string(flag = True))
_repeatable_flag = rule(implementation = _flag_impl, build_setting = config.string_list(flag = True, repeatable = True))

# buildifier: disable=unnamed-macro
def compiler_flags():
    """Declares the flags, and their settings for a select()."""
    _bool_flag(name = "enable", build_setting_default = True)
    native.config_setting(name = "is_enabled", flag_values = {":enable": "True"})
    _compiler_flag(name = "compiler", build_setting_default = _COMPILERS[0])
    for compiler in _COMPILERS:
        native.config_setting(name = "compiler_is_" + compiler, flag_values = {":compiler": compiler})
    _repeatable_flag(name = "copts", build_setting_default = [])
    _repeatable_flag(name = "host_copts", build_setting_default = [])
    native.alias(name = "archs", actual = ":capabilities")
    native.label_flag(name = "runtime", build_setting_default = ":cuda_cudart", tags = ["manual"])
