"""Ordinary PyTorch programs that compare the GPU with the CPU."""
# mypy: disable-error-code="import-not-found"

import copy
from typing import Any

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader, TensorDataset

from scripts.gpu_jobs import common

torch.backends.cudnn.allow_tf32 = False
_loaders: list[Any] = []  # Keeps their workers alive, so that their libraries are counted.


def random(*shape: int) -> Any:
    return torch.from_numpy(common.random(*shape))


def check(what: str, actual: Any, expected: Any, tolerance: float = 1e-3) -> None:
    assert actual.is_cuda, f"{what} did not run on the GPU"
    common.check(what, actual.detach().float().cpu().numpy(), expected.detach().numpy(), tolerance)


def _train(model: Any, batches: Any, device: str) -> Any:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for images, labels in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images.to(device)), labels.to(device)).backward()
        optimizer.step()
    return nn.utils.parameters_to_vector(model.parameters())


def training() -> None:
    """With workers that start a new Python, in a one-rank NCCL group, under the profiler."""
    data = TensorDataset(random(64, 3, 16, 16), torch.arange(64) % 10)
    loader = DataLoader(
        data, 16, num_workers=2, multiprocessing_context="spawn", persistent_workers=True
    )
    _loaders.append(loader)
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.GELU(), nn.Flatten(), nn.Linear(8 * 14 * 14, 10))
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    parallel = nn.parallel.DistributedDataParallel(copy.deepcopy(model).cuda())
    with torch.profiler.profile() as profiler:
        weights = _train(parallel, loader, "cuda")
        torch.distributed.all_reduce(weights.detach())
        torch.cuda.synchronize()
    torch.distributed.destroy_process_group()
    assert any(event.device_type.name == "CUDA" for event in profiler.events()), "no kernel traced"
    check("training", weights, _train(model, loader, "cpu"))


def libraries() -> None:
    """cuDNN attention, cuSOLVER and cuFFT."""
    attend, inputs = nn.functional.scaled_dot_product_attention, random(3, 2, 4, 128, 64)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        attended = attend(*inputs.cuda().bfloat16())
    check("attention", attended, attend(*inputs), 3e-2)
    for function in (torch.linalg.svdvals, lambda matrix: torch.fft.fft2(matrix).real):
        check(function.__name__, function(random(96, 64).cuda()), function(random(96, 64)))


def compiled() -> None:
    def function(x: Any) -> Any:
        return (torch.erf(x @ x.T / 64) * 2).softmax(-1)

    inputs = random(128, 64)
    check("torch.compile", torch.compile(function, fullgraph=True)(inputs.cuda()), function(inputs))


def transformer() -> None:
    import transformers

    config = transformers.GPT2Config(n_layer=2, n_embd=64, n_head=2, vocab_size=100)
    model, tokens = transformers.GPT2LMHeadModel(config).eval(), torch.arange(32).view(2, 16)
    expected = model(tokens).logits
    check("GPT-2", model.cuda()(tokens.cuda()).logits, expected)


def timed() -> dict[str, float]:
    layers = [
        layer for _ in range(4) for layer in (nn.Linear(2048, 2048, device="cuda"), nn.GELU())
    ]
    model, batch = nn.Sequential(*layers), torch.ones(1024, 2048, device="cuda")

    def step() -> None:
        model(batch).square().mean().backward()
        torch.cuda.synchronize()

    return common.timings(step)
