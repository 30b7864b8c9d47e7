"""Prints the URL that a page of a simple package index gives for a file."""

import html
import re
import urllib.parse
from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.base.text import read_text


def run(request: Request) -> None:
    for link in re.findall(r"""href\s*=\s*["']([^"'#]+)""", read_text(Path(request["page"])), re.I):
        url = urllib.parse.urljoin(request["url"], html.unescape(link))
        if urllib.parse.unquote(urllib.parse.urlsplit(url).path).endswith("/" + request["file"]):
            print(url, end="")
            return
    raise GpuSandboxError(
        request["file"], f"is not listed at {request['url']}", "Add it there or use another index."
    )
