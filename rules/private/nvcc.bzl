"""Runs the locked nvcc, with the C++ toolchain's compiler as its host compiler."""

load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("//runtimes/cuda/private:capability_names.bzl", "sm_name")

# Of the toolchain's flags, nvcc's preprocessing needs those that say where system headers are.
_WITH_VALUE = ("--sysroot", "-isystem", "-isysroot", "-idirafter", "-target", "-resource-dir")
_ALONE = ("--sysroot=", "-isystem", "--target=", "--gcc-toolchain=", "-stdlib=", "-nostdinc", "-no-canonical-prefixes", "-fno-canonical-system-headers")

def host_compiler(ctx, cc_toolchain, features):
    """What nvcc must know of the C++ toolchain.

    Args:
      ctx: The rule's context.
      cc_toolchain: The toolchain.
      features: Its feature configuration.

    Returns:
      A struct of nvcc's `flags`, the `env` and the toolchain's `files`.
    """
    action = {"action_name": ACTION_NAMES.cpp_compile, "feature_configuration": features}
    variables = cc_common.create_compile_variables(
        cc_toolchain = cc_toolchain,
        feature_configuration = features,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts,
    )
    words = cc_common.get_memory_inefficient_command_line(variables = variables, **action)
    kept = [
        word
        for index, word in enumerate(words)
        if word in _WITH_VALUE or word.startswith(_ALONE) or (index and words[index - 1] in _WITH_VALUE)
    ]
    return struct(
        flags = ["-ccbin", cc_common.get_tool_for_action(**action)] + ["-Xcompiler=" + word for word in kept],
        env = cc_common.get_environment_variables(variables = variables, **action),
        files = cc_toolchain.all_files,
    )

def compile_image(ctx, *, toolkit, host, context, copts, source, capability, output):
    """Declares the action that makes one `.cubin` or `.ptx`.

    Args:
      ctx: The rule's context.
      toolkit: The directory that has bin/nvcc.
      host: From `host_compiler`.
      context: The compilation context of the headers.
      copts: The user's flags.
      source: A .cu File.
      capability: As in "9.0a".
      output: The File to make; its extension says which kind.
    """
    kind = "sm" if output.extension == "cubin" else "compute"
    args = ctx.actions.args()
    args.add_all(["--" + output.extension, "-arch=%s_%s" % (kind, sm_name(capability))] + host.flags)
    args.add_all(depset(transitive = [context.quote_includes, context.includes]), before_each = "-I")
    args.add_all(depset(transitive = [context.system_includes, context.external_includes]), before_each = "-isystem")
    args.add_all(context.defines, before_each = "-D")

    # Names in an anonymous namespace get a hash of this, which would be the source's real path.
    args.add("-Xcicc=--orig_src_path_name=" + source.path.replace(",", "_").replace(" ", "_"))
    args.add_all(["-Wno-deprecated-gpu-targets"] + copts + ["-o", output, source])

    # nvcc names its temporary files by process ID, which is the same in every sandbox of Bazel's.
    # In a shared /tmp, one action could get another's code. A shell sets TMPDIR, since Bazel
    # overrides the one in `env`.
    ctx.actions.run_shell(
        command = 'TMPDIR=$1 exec "${@:2}"',
        arguments = [output.dirname, toolkit.path + "/bin/nvcc", args],
        inputs = depset([source], transitive = [context.headers]),
        tools = depset([toolkit], transitive = [host.files]),
        outputs = [output],
        env = host.env,
        use_default_shell_env = True,
        toolchain = None,
        mnemonic = "CudaCompile",
        progress_message = "Compiling %%{input} for %s_%s" % (kind, sm_name(capability)),
    )
