"""Errors and file handling that every layer uses."""
