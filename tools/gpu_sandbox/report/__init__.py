"""What `show` and `diff` say of a sandbox."""
