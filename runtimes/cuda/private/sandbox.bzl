"""The cuda_sandbox macro."""

load("@cuda_lock//:lock.bzl", "AVAILABLE", "CUDA_VERSION", "REPOSITORIES")
load("//rules:patchelf.bzl", "patchelf")
load("//rules/private:component.bzl", "component")
load("//rules/private:macros.bzl", "helper_attrs")
load("//rules/private:sandbox.bzl", "plugin_edits", "sandbox")
load("//runtimes/cuda:components.bzl", "COMPONENTS", "RUNTIME")
load(":choice.bzl", "closure", "manifest_name")

_PLUGIN = "libpjrt_cuda"

# The lock of an older plugin may lack some, such as NVSHMEM.
DEFAULT_COMPONENTS = [name for name in COMPONENTS if COMPONENTS[name].get("default", True) and name in AVAILABLE]

def _target(component, name):
    return REPOSITORIES[component].same_package_label(name)

def _plugin_part(name, plugin, helper):
    edited = name + ".plugin"
    patchelf(name = edited, src = plugin or _target(_PLUGIN, "so_files"), **(plugin_edits(RUNTIME) | helper))
    placed = {edited: RUNTIME["plugin"]}
    if not plugin:  # Its wheel names the licence and does not carry it.
        placed[Label("//:LICENSE")] = "licenses/%s/LICENSE-Apache-2.0" % _PLUGIN
    component(
        name = name + "." + _PLUGIN,
        component = _PLUGIN,
        like = None if plugin else _target(_PLUGIN, "component"),
        placed = placed,
        **helper
    )
    return name + "." + _PLUGIN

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
        **kwargs):
    """A relocatable, sealed and verified directory that runs a PJRT CUDA plugin.

    The output groups `runtime`, `tools` and `headers` have its inputs by role, and `report` has
    what verification found.

    Args:
      name: The target, and the name of the directory.
      components: The components to hold, by default `DEFAULT_COMPONENTS`. Each brings those that it
        needs; the plugin brings `cuda_cudart` and `cuda_nvcc`. The others are not downloaded.
      plugin: Your own build of the plugin, unpatched, instead of the locked one.
      extra_srcs: More files. Shared libraries go to `lib/`; others keep their path in their package.
      without: Components to take out of `components`.
      tools: Whether `bin/ptxas` and `bin/nvlink` go in.
      headers: Whether the components' headers go in, under `include/`.
      host_libraries: More libraries that may come from the host, as names or patterns.
      max_size: A size, such as `2.5GB`, above which the build fails and names the largest files.
      cacheable: Lets assembly use Bazel's sandbox, caches and remote execution, at the cost of copies.
      **kwargs: Common attributes, such as `visibility`, `tags` and `testonly`.
    """
    if _PLUGIN in without:
        fail("\n%s cannot be left out: a sandbox exists to run it." % _PLUGIN)
    chosen = closure([_PLUGIN] + (DEFAULT_COMPONENTS if components == None else components), without)
    if "cuda_compiler" in chosen and not tools:
        fail("\n%s has `tools = False`, but its components run nvcc. Keep the tools." % name)
    parts = [_target(each, "component") for each in chosen if each != _PLUGIN]
    sandbox(
        name = name,
        runtime = RUNTIME,
        runtime_version = CUDA_VERSION,
        shim = Label("//runtimes/cuda:zmlxcuda"),
        parts = [_plugin_part(name, plugin, helper_attrs(kwargs))] + parts,
        extra_srcs = extra_srcs,
        max_size = max_size,
        layout_attrs = {
            "guards": [Label("//runtimes/cuda:nccl_ep_capabilities")] if "nccl_ep" in chosen else [],
            "headers": headers,
            "headers_of": [manifest_name(each) for one in chosen for each in COMPONENTS[one].get("runtime_headers", [])],
            "host_libraries": host_libraries,
            "tools": tools,
        },
        copy_attrs = {"execution_requirements": {}} if cacheable else {},
        **kwargs
    )
