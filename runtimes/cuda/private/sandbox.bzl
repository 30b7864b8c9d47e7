"""The cuda_sandbox macro."""

load("@cuda_lock//:lock.bzl", "TOOLKITS")
load("//rules/private/sandbox:choice.bzl", "default_components")
load("//rules/private/sandbox:sandbox.bzl", "sandbox")
load("//runtimes/cuda:components.bzl", "COMPONENTS", "RUNTIME")

visibility("//runtimes/cuda")

DEFAULT_COMPONENTS = default_components(COMPONENTS, TOOLKITS[""].offer)

def _source(name, toolkit):
    if toolkit not in TOOLKITS:
        named = ", ".join([each for each in TOOLKITS if each]) or "none"
        fail("\n%s: Unknown toolkit %r. Available: %s. Add one with cuda.toolkit(name = ...) in MODULE.bazel." % (name, toolkit, named))
    found = TOOLKITS[toolkit]
    return struct(
        declared = found.declared,
        guards = {"nccl_ep": Label("//runtimes/cuda:nccl_ep_capabilities")},
        offer = found.offer,
        only_for = found.only_for,
        runtime = RUNTIME,
        shim = Label("//runtimes/cuda:zmlxcuda"),
        table = COMPONENTS,
        targets = {each: label.same_package_label("component") for each, label in found.repositories.items()},
    )

def cuda_sandbox(
        name,
        components = None,
        plugin = None,
        extra_srcs = [],
        without = [],
        tools = True,
        headers = False,
        host_libraries = [],
        max_size = "",
        cacheable = False,
        toolkit = "",
        seal = "",
        traces = [],
        gpus = [],
        driver = "",
        **kwargs):
    """A relocatable, sealed and verified directory with a program's whole CUDA runtime.

    The output groups `runtime`, `tools` and `headers` have its inputs by role, and `report` has
    what verification found.

    Args:
      name: The target, and the name of the directory.
      components: The components to hold, by default `DEFAULT_COMPONENTS`. Each brings those that it
        needs. The PJRT plugin is added, with `cuda_cudart` and `cuda_nvcc`, if the lock has it and
        `without` does not name `libpjrt_cuda`. The others are not downloaded.
      plugin: Your own build of the plugin, unpatched, instead of the locked one.
      extra_srcs: More files. Shared libraries go to `lib/`; others keep their path in their package.
      without: Components to leave out.
      tools: Whether `bin/ptxas` and `bin/nvlink` go in.
      headers: Whether the components' headers go in, under `include/`, with all that they include.
      host_libraries: More libraries that may come from the host, as names or patterns.
      max_size: A size, such as `2.5GB`, above which the build fails and names the largest files.
      cacheable: Lets assembly use Bazel's sandbox and caches, at the cost of copies.
      toolkit: The `name` of the `cuda.toolkit` to use. By default, the one with no name.
      seal: What the launcher seals unless told otherwise: `process`, the default, or `plugin`.
      traces: Files written by `gpu-sandbox run --trace`. Only the files that they name are kept,
        with what those need and their licences. A library that was never called gets a stand-in, and
        the plugin is stripped. Each must name files of the sandbox that the other attributes describe.
      gpus: The GPUs that it must run on, such as `9.0`, `sm_90` or `H100`. The build fails for one
        that cannot run it. Each `gpu_test` and `gpu_binary` that uses it is held to them too.
      driver: The oldest driver of those machines, such as `580`, `580.65.06` or its CUDA, `13.0`.
      **kwargs: Common attributes, such as `visibility`, `tags` and `testonly`.
    """
    sandbox(
        name = name,
        source = _source(name, toolkit),
        components = components,
        without = without,
        plugin = plugin,
        max_size = max_size,
        cacheable = cacheable,
        plan_attrs = {"extra_srcs": extra_srcs, "headers": headers, "host_libraries": host_libraries, "seal": seal, "tools": tools},
        traces = traces,
        gpus = gpus,
        driver = driver,
        **kwargs
    )
