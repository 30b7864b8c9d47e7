"""Puts a process, or a command, under a sandbox."""
