"""Tells clangd how CUDA and C++ sources are compiled."""

load("//rules/private/kernels:compile_commands.bzl", _compile_commands = "compile_commands")

compile_commands = _compile_commands
