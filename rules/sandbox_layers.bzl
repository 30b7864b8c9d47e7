"""Packs a sandbox as the tar layers of a container image."""

load("//rules/private/sandbox:sandbox_layers.bzl", _sandbox_layers = "sandbox_layers")

sandbox_layers = _sandbox_layers
