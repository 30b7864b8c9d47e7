"""A sandbox on disk, read once: its manifest, files, libraries and needs."""
