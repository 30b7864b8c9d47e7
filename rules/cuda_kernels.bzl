"""Compiles CUDA kernels and embeds them in a C library."""

load("//rules/private/kernels:cuda_kernels.bzl", _cuda_kernels = "cuda_kernels")

cuda_kernels = _cuda_kernels
