"""What one framework needs in order to use a sandbox."""
