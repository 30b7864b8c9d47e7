"""Runs any executable target in a sandbox."""

load("//rules/private/sandbox:gpu_binary.bzl", _gpu_binary = "gpu_binary")

gpu_binary = _gpu_binary
