"""Gets locked files through pip, and prints where they are."""

from pathlib import Path

from gpu_sandbox.actions import Request, reply
from gpu_sandbox.model.manifest import Origin
from gpu_sandbox.packages.pip import Pip


def run(request: Request) -> None:
    packages = [
        Origin(p["name"], p["version"], p["file"], p["sha256"]) for p in request["packages"]
    ]
    pip = Pip(Path(request["python"]).read_text(), cache=False)
    reply([str(path) for path in pip.download(packages, Path(request["into"]))])
