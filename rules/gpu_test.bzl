"""Runs any test or executable target in a sandbox, as a test."""

load("//rules/private:gpu_binary.bzl", _gpu_test = "gpu_test")

gpu_test = _gpu_test
