"""Tar layers and bills of materials."""
