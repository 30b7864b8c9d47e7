"""Imports a prebuilt library, edited if need be."""

load("//rules/private/files:cc_import.bzl", _cc_import = "cc_import")

cc_import = _cc_import
