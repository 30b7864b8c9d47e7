"""The flags that a cc_library would compile each source with.

Only Bazel's own compile actions know `--per_file_copt`. So such actions are declared, their
command lines are read, and they never run. Only a rule that is marked testable can read them.
"""

load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")

visibility("private")

# These add inputs or outputs that a CUDA compilation does not have.
_UNSUPPORTED = ["compiler_param_file", "dependency_file", "layering_check", "module_maps", "parse_headers", "per_object_debug_info", "random_seed", "thin_lto"]

# Embedded device code does not survive link-time optimisation, and profiles are no inputs here.
_DROPPED = ("-fauto-profile", "-flto", "-fprofile-sample-use", "-fprofile-use")

def _flags_of(argv, source, output):
    flags = []
    for word in argv[1:]:
        if output.path.removesuffix(".o") in word:
            if flags[-1:] in (["-MF"], ["-o"]):
                flags.pop()
        elif word not in (source.path, "-c", "-MD") and not word.startswith(_DROPPED):
            flags.append(word)
    return flags + ["-fPIC"]  # One object serves programs and shared libraries alike.

def host_toolchain(ctx, sources):
    """What a CUDA compiler must know of the C++ toolchain.

    Args:
      ctx: The rule's context.
      sources: Files and directories.

    Returns:
      A struct of the `compiler`'s path, its `env`, the `cc_toolchain`, the `flags` for each of
      `sources`, and the `target_flags` for no source in particular.
    """
    cc_toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = cc_toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features + _UNSUPPORTED,
    )
    empty = ctx.actions.declare_file("_objs/%s.flags/empty.cu" % ctx.label.name)
    ctx.actions.write(empty, "")
    files = [source for source in sources if not source.is_directory] + [empty]
    _, outputs = cc_common.compile(name = ctx.label.name + ".flags", actions = ctx.actions, cc_toolchain = cc_toolchain, feature_configuration = features, srcs = files)
    actions = ctx.created_actions().by_file
    by_path = {file.path: file for file in files}
    flags = {}
    for output in outputs.pic_objects or outputs.objects:
        argv = actions[output].argv
        source = [by_path[word] for word in argv if word in by_path][-1]
        flags[source] = _flags_of(argv, source, output)

    action = {"action_name": ACTION_NAMES.cpp_compile, "feature_configuration": features}
    variables = cc_common.create_compile_variables(cc_toolchain = cc_toolchain, feature_configuration = features)
    return struct(
        cc_toolchain = cc_toolchain,
        compiler = cc_common.get_tool_for_action(**action),
        # With this, debug information and coverage data name no checkout.
        env = cc_common.get_environment_variables(variables = variables, **action) | {"PWD": "/proc/self/cwd"},
        flags = {source: flags.get(source, flags[empty]) for source in sources},
        target_flags = flags[empty],
    )
