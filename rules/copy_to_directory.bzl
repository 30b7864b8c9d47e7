"""Gathers files into one directory, with the attributes of bazel-lib's rule of the same name."""

load("//rules/private/files:copy_to_directory.bzl", _copy_to_directory = "copy_to_directory")

copy_to_directory = _copy_to_directory
