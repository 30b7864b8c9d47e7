"""Proves that a sandbox is complete, without running it."""
