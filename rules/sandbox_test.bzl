"""Tests a sandbox that was put together by hand."""

load("//rules/private/sandbox:verify.bzl", _sandbox_test = "sandbox_test")

sandbox_test = _sandbox_test
