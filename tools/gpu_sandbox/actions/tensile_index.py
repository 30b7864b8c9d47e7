"""Joins the kernels of several logic files under one index."""

from pathlib import Path

from gpu_sandbox.actions import Request
from gpu_sandbox.vendors.rocm.generator import library


def run(request: Request) -> None:
    output = Path(request["output"])
    output.mkdir(parents=True, exist_ok=True)
    parts = [
        library.Part(Path(each["logic"]), each["gpu"], Path(each["folder"]), each["is_own"])
        for each in request["parts"]
    ]
    choice = request["gpus"], request["data_types"]
    library.join(Path(request["python"]), parts, *choice, output, request["label"])
