"""Compiles HIP sources that have both host and device code."""

load("//rules/private/kernels:hip_library.bzl", _hip_library = "hip_library")

hip_library = _hip_library
