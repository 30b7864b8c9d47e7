"""The least that Bazel needs to know of aarch64-linux-gnu-gcc."""

load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")

# Or gcc would resolve links in header paths, which Bazel then takes for undeclared inputs.
_PLAIN_PATHS = feature(
    name = "plain_paths",
    enabled = True,
    flag_sets = [flag_set(
        actions = ["c-compile", "c++-compile"],
        flag_groups = [flag_group(flags = ["-fno-canonical-system-headers"])],
    )],
)

def _debian_cross_config_impl(ctx):
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "aarch64-linux-gnu",
        target_system_name = "aarch64-linux-gnu",
        target_cpu = "aarch64",
        target_libc = "glibc",
        compiler = "gcc",
        features = [feature(name = "supports_pic", enabled = True), _PLAIN_PATHS],
        cxx_builtin_include_directories = ["/usr/aarch64-linux-gnu/include", "/usr/include", "/usr/lib/gcc-cross"],
        tool_paths = [
            tool_path(name = tool, path = "/usr/bin/aarch64-linux-gnu-" + tool)
            for tool in ["ar", "cpp", "gcc", "gcov", "ld", "nm", "objdump", "strip"]
        ],
    )

debian_cross_config = rule(implementation = _debian_cross_config_impl)
