"""Gets locked files through pip or uv, and prints where they are."""

from pathlib import Path

from gpu_sandbox.actions import Request, reply
from gpu_sandbox.packages.download import Downloader
from gpu_sandbox.packages.lock import Package


def run(request: Request) -> None:
    packages = [
        Package(p["name"], p["version"], p["file"], p["sha256"], p.get("size", 0))
        for p in request["packages"]
    ]
    downloader = Downloader(Path(request["python"]).read_text(), cache=False)
    reply([str(path) for path in downloader.download(packages, Path(request["into"]))])
