"""Tells rules about the running Bazel, whose version only a repository rule can read."""

visibility("//")

def _bazel_facts_impl(rctx):
    release = [int(part) for part in native.bazel_version.split(".")[:2] if part.isdigit()]

    # These take a new hard link to a repository's file for an edit, and fetch the repository again.
    refetches = release in ([9, 0], [9, 1])
    rctx.file("BUILD.bazel", 'exports_files(["facts.bzl"])\n')
    rctx.file("facts.bzl", "REFETCHES_WHEN_LINKED = %r\n" % refetches)

bazel_facts = repository_rule(implementation = _bazel_facts_impl, local = True)
