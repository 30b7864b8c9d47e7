"""Compiles CUDA C++ into a library that C++ rules can depend on."""

load("//rules/private/kernels:cuda_library.bzl", _cuda_library = "cuda_library")

cuda_library = _cuda_library
