"""Chooses the CUDA that sandboxes are made of."""

load("//runtimes/cuda/private:extension.bzl", _cuda = "cuda")

cuda = _cuda
