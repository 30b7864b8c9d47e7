"""Builds the chosen instances of Composable Kernel from its source."""

load("//rules/private/kernels:composable_kernel.bzl", _composable_kernel_install = "composable_kernel_install", _composable_kernel_library = "composable_kernel_library")

composable_kernel_install = _composable_kernel_install
composable_kernel_library = _composable_kernel_library
