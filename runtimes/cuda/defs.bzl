"""Builds a CUDA sandbox in your own package."""

load("//runtimes/cuda/private:capabilities.bzl", _CudaCapabilitiesInfo = "CudaCapabilitiesInfo")
load("//runtimes/cuda/private:sandbox.bzl", _DEFAULT_COMPONENTS = "DEFAULT_COMPONENTS", _cuda_sandbox = "cuda_sandbox")

cuda_sandbox = _cuda_sandbox

DEFAULT_COMPONENTS = _DEFAULT_COMPONENTS

CudaCapabilitiesInfo = _CudaCapabilitiesInfo
