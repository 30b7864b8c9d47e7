"""Manifest, assembly, verification and reports, for any vendor."""
