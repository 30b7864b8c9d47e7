"""Compiles CUDA C++. The names and attributes are those of rules_cuda's `cuda/defs.bzl`."""

load("//rules/private/kernels:cuda_library.bzl", _cuda_library = "cuda_library", _cuda_objects = "cuda_objects")
load("//rules/private/kernels:cuda_macros.bzl", _cuda_binary = "cuda_binary", _cuda_test = "cuda_test", _requires_cuda = "requires_cuda")

cuda_library = _cuda_library

cuda_objects = _cuda_objects

cuda_binary = _cuda_binary

cuda_test = _cuda_test

requires_cuda = _requires_cuda
