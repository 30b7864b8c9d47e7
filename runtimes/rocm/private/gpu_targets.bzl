"""The flag that lists a build's AMD GPUs."""

load("//rules/private/sandbox:plan.bzl", "GpuTargetsInfo")

visibility("//runtimes/rocm")

def _flag_impl(ctx):
    return [GpuTargetsInfo(names = ctx.build_setting_value)]

gpu_targets_flag = rule(
    implementation = _flag_impl,
    doc = "The GPUs that HIP is compiled for and whose kernels ROCm sandboxes keep, such as `gfx90a:xnack-,gfx1100`, or `all`.",
    build_setting = config.string_list(flag = True),
)
