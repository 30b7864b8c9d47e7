"""Compiles HIP kernels and embeds them in a C library."""

load("//rules/private/kernels:hip_kernels.bzl", _hip_kernels = "hip_kernels")

hip_kernels = _hip_kernels
