"""The CUDA rules. As a package, these files share one Bazel server."""
