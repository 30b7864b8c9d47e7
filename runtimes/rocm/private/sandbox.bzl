"""The rocm_sandbox macro."""

load("//rules:patchelf.bzl", "patchelf")
load("//rules/private:component.bzl", "component")
load("//rules/private:macros.bzl", "helper_attrs")
load("//rules/private:sandbox.bzl", "plugin_edits", "sandbox")
load("//runtimes/rocm:components.bzl", "COMPONENTS", "RUNTIME")
load(":prune.bzl", "prune", "pruned_part")

_PLUGIN = "libpjrt_rocm"

def rocm_sandbox(
        name,
        source = None,
        plugin = None,
        gpu_targets = [],
        extra_srcs = [],
        without = [],
        host_libraries = [],
        max_size = "",
        cacheable = False,
        **kwargs):
    """A relocatable, sealed and verified ROCm with only the kernels of the wanted GPUs.

    The output groups `runtime` and `headers` have its inputs by role, and `report` has what
    verification found.

    Args:
      name: The target, and the name of the directory.
      source: A repository that `rocm.source` made, such as `"@my_rocm"`. By default, Debian 13's HIP
        and rocBLAS.
      plugin: Your PJRT plugin, unpatched. It becomes `lib/libpjrt_rocm.so`. By default, the one in
        `source` if there is one.
      gpu_targets: The GPUs to keep kernels for, or `["all"]`. By default those of the flag
        `--@rules_gpu_sandbox//runtimes/rocm:gpu_targets`.
      extra_srcs: More files. Shared libraries go to `lib/`; others keep their path in their package,
        and are pruned too.
      without: Components to leave out, such as `rccl` or `development`.
      host_libraries: More libraries that may come from the host, as names or patterns.
      max_size: A size, such as `1GB`, above which the build fails and names the largest files.
      cacheable: Lets pruning and assembly use Bazel's sandbox, caches and remote execution, at the
        cost of copies.
      **kwargs: Common attributes, such as `visibility`, `tags` and `testonly`.
    """
    for each in without:
        if each not in COMPONENTS:
            fail("\n%r is no ROCm component. Choose from %s." % (each, ", ".join(COMPONENTS)))
    helper = helper_attrs(kwargs)
    repository = native.package_relative_label(source or Label("@rocm_debian"))
    parts = {each: repository.same_package_label(each) for each in COMPONENTS if each not in without}

    if plugin:
        patchelf(name = name + ".plugin", src = plugin, **(plugin_edits(RUNTIME) | helper))
        parts[_PLUGIN] = name + ".plugin_part"
        component(name = parts[_PLUGIN], component = _PLUGIN, placed = {name + ".plugin": RUNTIME["plugin"]}, **helper)
    parts["extra"] = name + ".extra_part"
    component(name = parts["extra"], component = "extra", loose = extra_srcs, **helper)

    # Most kept files are hard links, which cannot cross the mounts of Bazel's sandbox.
    requirements = {} if cacheable else {"no-cache": "1", "no-sandbox": "1"}
    prune(
        name = name + ".pruned",
        execution_requirements = requirements,
        gpu_targets = gpu_targets,
        parts = parts.values(),
        sandbox = "//%s:%s" % (native.package_name(), name),
        **helper
    )
    halves = {"%s.%s_%s" % (name, each, half): (each, half) for each in parts for half in ["rest", "data"]}
    for target, (each, half) in halves.items():
        pruned_part(name = target, component = each, half = half, pruned = name + ".pruned", **helper)
    sandbox(
        name = name,
        runtime = RUNTIME,
        runtime_version = "",
        shim = Label("//runtimes/rocm:zmlxrocm"),
        parts = halves.keys(),
        max_size = max_size,
        layout_attrs = {"headers": True, "host_libraries": host_libraries},
        copy_attrs = {"execution_requirements": requirements},
        **kwargs
    )
