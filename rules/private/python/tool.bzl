"""Runs one of the Python tools as an action."""

visibility(["//rules/private/files", "//rules/private/kernels", "//rules/private/sandbox", "//runtimes/common", "//runtimes/cuda/private"])

TOOLCHAIN = Label("//rules:python_toolchain_type")

def run_tool(ctx, *, action, request, inputs, outputs, **kwargs):
    """Declares an action that hands `request` to gpu_sandbox.actions.<action>.

    Args:
      ctx: The context of a rule that has TOOLCHAIN.
      action: The module's name.
      request: What `json.encode` can write.
      inputs: A list or depset of Files.
      outputs: A list of Files.
      **kwargs: For `ctx.actions.run`: mnemonic, progress_message and so on.
    """
    request_file = ctx.actions.declare_file("%s.%s.json" % (outputs[0].basename, action), sibling = outputs[0])
    ctx.actions.write(request_file, json.encode(request))
    python = ctx.toolchains[TOOLCHAIN]
    ctx.actions.run(
        executable = python.interpreter,
        arguments = ["-I", "-S", "-B", python.launcher.path, ":".join(python.import_roots), action, request_file.path],
        inputs = depset([request_file], transitive = [inputs if type(inputs) == "depset" else depset(inputs)]),
        outputs = outputs,
        tools = python.files,
        toolchain = TOOLCHAIN,
        **kwargs
    )
