"""The compute capabilities that exist, and which CUDA releases compile for each.

- `since`, `until`: the first and last release, where that is within CUDA 12 and 13.
- `a`, `f`: the first release with that suffix.
- `family`: whose `f` code it runs, where that is not its own major version's.

Only literals may stand here: Python reads this file too.
"""

# buildifier: disable=unsorted-dict-items
CAPABILITIES = {
    "5.0": {"architecture": "Maxwell", "until": "12.9"},
    "5.2": {"architecture": "Maxwell", "until": "12.9"},
    "5.3": {"architecture": "Maxwell", "jetson": True, "until": "12.9"},
    "6.0": {"architecture": "Pascal", "until": "12.9"},
    "6.1": {"architecture": "Pascal", "until": "12.9"},
    "6.2": {"architecture": "Pascal", "jetson": True, "until": "12.9"},
    "7.0": {"architecture": "Volta", "until": "12.9"},
    "7.2": {"architecture": "Volta", "jetson": True, "until": "12.9"},
    "7.5": {"architecture": "Turing"},
    "8.0": {"architecture": "Ampere"},
    "8.6": {"architecture": "Ampere"},
    "8.7": {"architecture": "Ampere", "jetson": True},
    "8.8": {"architecture": "Ampere", "since": "13.0"},
    "8.9": {"architecture": "Ada"},
    "9.0": {"a": "12.0", "architecture": "Hopper"},
    "10.0": {"a": "12.8", "architecture": "Blackwell", "f": "12.9", "since": "12.8"},
    # CUDA 13 calls this one 11.0.
    "10.1": {"a": "12.8", "architecture": "Blackwell", "f": "12.9", "family": 11, "jetson": True, "since": "12.8", "until": "12.9"},
    "10.3": {"a": "12.9", "architecture": "Blackwell", "f": "12.9", "since": "12.9"},
    "10.7": {"a": "13.4", "architecture": "Rubin", "f": "13.4", "since": "13.4"},
    "11.0": {"a": "13.0", "architecture": "Blackwell", "f": "13.0", "jetson": True, "since": "13.0"},
    "12.0": {"a": "12.8", "architecture": "Blackwell", "f": "12.9", "since": "12.8"},
    "12.1": {"a": "12.9", "architecture": "Blackwell", "f": "12.9", "since": "12.9"},
}
