"""Verify's vendor-neutral checks. Each module has `check(sandbox)`, which yields findings."""
