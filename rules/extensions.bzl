"""Chooses the Python that fetches packages and, by default, runs the tools."""

load("//rules/private/python:python_extension.bzl", _python = "python")

python = _python
