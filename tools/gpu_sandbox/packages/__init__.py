"""Locks, fetching and unpacking."""
