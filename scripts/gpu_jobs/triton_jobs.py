"""A Triton kernel that calls libdevice."""
# mypy: disable-error-code="import-not-found"

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from scripts.gpu_jobs.torch_jobs import check, random


@triton.jit
def _arctangent(source, target):  # type: ignore[no-untyped-def]  # Triton reads annotations.
    offsets = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(target + offsets, libdevice.atan(tl.load(source + offsets)))


def kernel() -> None:
    result = torch.empty(1024, device="cuda")
    _arctangent[(4,)](random(1024).cuda(), result)
    check("the kernel", result, random(1024).atan())
