"""Gives the tools an interpreter and packages of your choice."""

load("//rules/private/python:python_toolchain.bzl", _python_toolchain = "python_toolchain")

python_toolchain = _python_toolchain
