"""Checks that a sandbox works on this host."""
