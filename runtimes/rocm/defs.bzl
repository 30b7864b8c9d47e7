"""Builds a ROCm sandbox in your own package."""

load("//runtimes/rocm/private:sandbox.bzl", _rocm_sandbox = "rocm_sandbox")

rocm_sandbox = _rocm_sandbox
