"""Sizes for people."""


def format_size(size: int) -> str:
    """`size` bytes in decimal units, as `411.5 MB`."""
    for unit, scale, digits in (("GB", 10**9, 2), ("MB", 10**6, 1), ("kB", 10**3, 1)):
        if abs(size) >= scale:
            return f"{size / scale:.{digits}f} {unit}"
    return f"{size} B"
