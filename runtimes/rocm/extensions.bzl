"""Says where ROCm sandboxes get their files."""

load("//runtimes/rocm/private:extension.bzl", _rocm = "rocm")

rocm = _rocm
