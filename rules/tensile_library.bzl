"""Generates rocBLAS's matrix kernels with Tensile."""

load("//rules/private/kernels:tensile_library.bzl", _tensile_library = "tensile_library")

tensile_library = _tensile_library
