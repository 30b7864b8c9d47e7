"""Edits the dynamic tables of an ELF file."""

load("//rules/private:patchelf.bzl", _patchelf = "patchelf")

patchelf = _patchelf
