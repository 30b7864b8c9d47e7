"""What Bazel's actions and repository rules run, through `tools/launch.py`.

Each module has `run(request)`. The requests are private to the rules of the same release.
"""

import json
from typing import Any

Request = dict[str, Any]


def reply(value: object) -> None:
    """Print JSON for a repository rule. Bazel 7 cannot use an escaped character in a path."""
    print(json.dumps(value, ensure_ascii=False))
