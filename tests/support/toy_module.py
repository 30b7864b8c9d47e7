"""A user's module whose CUDA is the fake one."""


def use_toy_cuda(workspace, toy, more=""):
    """Write MODULE.bazel, with `more` at its end."""
    workspace.write("toy/BUILD", "")
    workspace.write("toy/lock.json", toy.lock.read_text())
    workspace.module(f"""
cuda = use_extension("@rules_gpu_sandbox//runtimes/cuda:extensions.bzl", "cuda")
cuda.toolkit(lock = "//toy:lock.json", urls = ["{toy.wheels.as_uri()}/{{file}}"])
{more}
""")
