"""What the tests of the CUDA rules share."""

import json
import os
import re
import shutil

from tests.support import ROOT

CUDA = "@rules_gpu_sandbox//runtimes/cuda"
CLANG = ["--repo_env=CC=clang-22", f"--{CUDA}:compiler=clang"]
LOADS = """
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_import", "cc_library", "cc_shared_library", "cc_test")
load("@rules_gpu_sandbox//rules:cuda.bzl", "cuda_binary", "cuda_library", "cuda_objects", "cuda_test", "requires_cuda")
"""
# The driver, should the machine have one, then shows no GPU.
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def copy_example(workspace, name, more_module=""):
    """Make `workspace` a copy of an example, which builds for one GPU."""
    example = ROOT / "examples" / name
    ignore = shutil.ignore_patterns(".bazel*", "bazel-*", "compile_commands.json")
    workspace.module()
    shutil.copytree(example, workspace.path, dirs_exist_ok=True, ignore=ignore)
    text = (example / "MODULE.bazel").read_text()
    workspace.write("MODULE.bazel", text.replace('"../.."', f'"{ROOT}"') + more_module)
    with open(workspace.path / ".bazelrc", "a") as file:
        file.write(f"build --{CUDA}:capabilities=9.0\n")
    return workspace


def package(module, name, build, **files):
    """Write a package, and return the folder of its outputs. `a_cu` is the file a.cu."""
    module.write(f"{name}/BUILD", LOADS + build)
    for key, text in files.items():
        module.write(f"{name}/{key.replace('_', '.')}", text)
    return module.path / "bazel-bin" / name


def commands(module, target, *flags):
    """The words of each CUDA compilation of a target."""
    found = module.bazel("aquery", "--output=jsonproto", *flags, f"mnemonic(CudaCompile, {target})")
    return [action["arguments"] for action in json.loads(found.stdout)["actions"]]


def fetched(module):
    """The components that have been unpacked, with `_aarch64` if they are for that processor."""
    return {
        re.split("[~+]", name)[-1].removesuffix("_x86_64")
        for name in os.listdir(module.output_base / "external")
        if name.endswith(("_x86_64", "_aarch64"))
    }
