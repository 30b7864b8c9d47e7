"""Writes a sandbox's CycloneDX bill of materials."""

load("//rules/private/sandbox:sandbox_sbom.bzl", _sandbox_sbom = "sandbox_sbom")

sandbox_sbom = _sandbox_sbom
