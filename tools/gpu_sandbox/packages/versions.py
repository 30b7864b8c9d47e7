"""The order of version numbers."""


def is_older(version: str, other: str) -> bool:
    """Whether `version` comes before `other`. It is False for text such as `local`."""
    from packaging.version import InvalidVersion, Version  # Most commands never compare versions.

    try:
        return Version(version) < Version(other)
    except InvalidVersion:
        return False
