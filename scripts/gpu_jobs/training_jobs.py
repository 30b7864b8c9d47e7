"""Short training runs that return some of their results, to compare between sandboxes."""
# mypy: disable-error-code="import-not-found"

from collections.abc import Callable
from typing import Any

from scripts.gpu_jobs.common import random, timings


def jax_dense() -> Any:
    """Three steps of a block of attention and two dense layers."""
    import jax

    def loss(weights: list[Any], tokens: Any) -> Any:
        heads = (tokens @ weights[0]).reshape(8, 128, 3, 4, 64).transpose(2, 0, 1, 3, 4)
        hidden = tokens + jax.nn.dot_product_attention(*heads).reshape(tokens.shape)
        return jax.numpy.square(jax.nn.gelu(hidden @ weights[1]) @ weights[2] - tokens).mean()

    weights = [random(*shape) / 32 for shape in ((256, 768), (256, 1024), (1024, 256))]
    gradient = jax.jit(jax.grad(loss))
    for _ in range(3):
        steps = gradient(weights, random(8, 128, 256))
        weights = [weight - step for weight, step in zip(weights, steps, strict=True)]
    assert weights[0].device.platform == "gpu"
    return {"values": weights[0][0].tolist()}


def jax_convolution() -> Any:
    from scripts.gpu_jobs import jax_jobs

    weights = jax_jobs.training_step()
    assert jax_jobs.on_gpu(weights)
    return {"values": weights[:512].tolist()}


def cupy_solver() -> Any:
    """Matrix products, reductions and a kernel that is compiled at run time."""
    import cupy

    matrix, vector = cupy.asarray(random(256, 256)), cupy.ones((256, 4), "float32")
    for _ in range(3):
        vector = cupy.tanh(matrix @ vector) / vector.max()
    return {"values": vector[:, 0].tolist()}


def _train(make_model: Callable[[], Any], *shape: int) -> Any:
    """Three steps for the values, and more for the time."""
    import torch

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    model, inputs = make_model().cuda(), torch.from_numpy(random(*shape)).cuda()
    optimizer, values = torch.optim.SGD(model.parameters(), lr=1e-3), list[float]()

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = (model(inputs).float() - 1).square().mean()
        loss.backward()
        optimizer.step()
        torch.cuda.synchronize()
        if len(values) < 3 * 257:
            values.extend([loss.item(), *next(model.parameters()).flatten()[:256].tolist()])

    return timings(step) | {"values": values}


def _dense_layers() -> Any:
    from torch import nn

    return nn.Sequential(*(each for _ in range(4) for each in (nn.Linear(2048, 2048), nn.GELU())))


def torch_dense() -> Any:
    return _train(_dense_layers, 8192, 2048)


def torch_compiled() -> Any:
    import torch

    return _train(lambda: torch.compile(_dense_layers(), fullgraph=True), 8192, 2048)


def torch_transformer() -> Any:
    from torch import nn

    def layers() -> Any:
        layer = nn.TransformerEncoderLayer(1024, 16, 4096, dropout=0, batch_first=True)
        return nn.TransformerEncoder(layer, 2)

    return _train(layers, 128, 128, 1024)


def torch_resnet50() -> Any:
    import torchvision

    return _train(torchvision.models.resnet50, 128, 3, 224, 224)


def torch_generation() -> Any:
    """Greedy decoding by a small Llama with random weights."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 512, "intermediate_size": 1024, "vocab_size": 1000}
    config = transformers.LlamaConfig(num_hidden_layers=2, num_attention_heads=8, **sizes)
    model = transformers.LlamaForCausalLM(config).eval().to("cuda", torch.bfloat16)
    prompt, values = torch.arange(3, 35, device="cuda").view(2, 16), list[int]()

    def step() -> None:
        tokens = model.generate(prompt, min_new_tokens=8, max_new_tokens=8, pad_token_id=0)
        values[:] = tokens.flatten().tolist()

    return timings(step) | {"values": values}
