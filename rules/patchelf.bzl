"""Edits the dynamic tables of an ELF file."""

load("//rules/private/files:patchelf.bzl", _patchelf = "patchelf")

patchelf = _patchelf
