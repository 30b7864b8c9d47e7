"""What Bazel's actions and repository rules run: `gpu-sandbox _action MODULE REQUEST.json`.

Each module has `run(request)`. The requests are private to the rules of the same release.
"""

from typing import Any

Request = dict[str, Any]
