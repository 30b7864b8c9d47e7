"""Runs any test or executable target in a sandbox, as a test."""

load("//rules/private/sandbox:gpu_binary.bzl", _gpu_test = "gpu_test")

gpu_test = _gpu_test
