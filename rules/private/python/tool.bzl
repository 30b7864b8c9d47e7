"""Runs one of the Python tools as an action."""

visibility(["//rules/private/files", "//rules/private/kernels", "//rules/private/sandbox", "//runtimes/common"])

TOOLCHAIN = Label("//rules:python_toolchain_type")

def tool_command(ctx, action, path = lambda file: file.path):
    """The command line of `action`, up to its request, and the files that it needs.

    Args:
      ctx: The context of a rule that has TOOLCHAIN.
      action: A module of gpu_sandbox.actions.
      path: Spells a File's path.

    Returns:
      A list of words, and a depset of Files.
    """
    python = ctx.toolchains[TOOLCHAIN]
    roots = ":".join(python.import_roots)
    return (
        [path(python.interpreter), "-I", "-S", "-B", path(python.launcher), roots, action],
        depset([python.interpreter, python.launcher] + python.sources, transitive = [python.files]),
    )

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
    command, tools = tool_command(ctx, action)
    ctx.actions.run(
        executable = ctx.toolchains[TOOLCHAIN].interpreter,
        arguments = command[1:] + [request_file.path],
        inputs = depset([request_file], transitive = [inputs if type(inputs) == "depset" else depset(inputs)]),
        outputs = outputs,
        tools = tools,
        toolchain = TOOLCHAIN,
        **kwargs
    )
