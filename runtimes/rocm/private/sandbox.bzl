"""The rocm_sandbox macro."""

load("//rules/private:macros.bzl", "helper_attrs")
load("//rules/private/kernels:tensile_library.bzl", "rocblas_with_kernels")
load("//rules/private/sandbox:sandbox.bzl", "sandbox")
load("//runtimes/rocm:components.bzl", "COMPONENTS", "RUNTIME")

visibility("//runtimes/rocm")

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
        seal = "",
        compress = False,
        gpus = [],
        tensile = None,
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
      cacheable: Lets assembly use Bazel's sandbox and caches, at the cost of copies.
      seal: What the launcher seals unless told otherwise: `process`, the default, or `plugin`.
      compress: Stores code objects as compressed offload bundles. It needs ROCm 6.2 or later.
      gpus: The GPUs that it must run on, such as `gfx942` or `MI300X`. The build fails for one that
        it has no kernels for. Each `gpu_test` and `gpu_binary` that uses it is held to them too.
      tensile: A `tensile_library`, to ship in place of the kernels that came with rocBLAS. It is
        compressed where the sandbox's HIP can read that.
      **kwargs: Common attributes, such as `visibility`, `tags` and `testonly`.
    """
    repository = native.package_relative_label(source or Label("@rocm_debian"))
    everything = COMPONENTS.keys()  # Which of them a source has shows only once it is fetched.
    targets = {each: repository.same_package_label(each) for each in everything}
    if tensile:
        if "rocblas" in without:
            fail("\n%s has a `tensile`, but `without` leaves out rocblas. Remove one of the two." % name)
        rocblas_with_kernels(name = name + ".rocblas", kernels = tensile, rocblas = targets["rocblas"], **helper_attrs(kwargs))
        targets["rocblas"] = name + ".rocblas"
    sandbox(
        name = name,
        source = struct(
            declared = {},
            guards = {},
            offer = {"available": everything, "components": everything, "headers": True, "version": ""},
            runtime = RUNTIME,
            shim = Label("//runtimes/rocm:zmlxrocm"),
            table = COMPONENTS,
            targets = targets,
        ),
        components = None,
        without = without,
        plugin = plugin,
        max_size = max_size,
        cacheable = cacheable,
        gpus = gpus,
        plan_attrs = {
            "compress": compress,
            "extra_srcs": extra_srcs,
            "gpu_targets": gpu_targets,
            "gpu_targets_flag": Label("//runtimes/rocm:gpu_targets"),
            "host_libraries": host_libraries,
            "seal": seal,
        },
        **kwargs
    )
