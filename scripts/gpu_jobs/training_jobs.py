"""Short training runs that return some of their final weights, to compare between sandboxes."""
# mypy: disable-error-code="import-not-found"

from typing import Any

from scripts.gpu_jobs.common import random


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
    return weights[0][0].tolist()


def jax_convolution() -> Any:
    from scripts.gpu_jobs import jax_jobs

    weights = jax_jobs.training_step()
    assert jax_jobs.on_gpu(weights)
    return weights[:512].tolist()


def torch_dense() -> Any:
    """Three steps of a transformer layer."""
    import torch

    torch.manual_seed(0)
    model = torch.nn.TransformerEncoderLayer(256, 4, 1024, dropout=0, batch_first=True).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    tokens = torch.from_numpy(random(8, 128, 256)).cuda()
    for _ in range(3):
        optimizer.zero_grad()
        (model(tokens) - tokens.roll(1, 1)).square().mean().backward()
        optimizer.step()
    return model.linear1.weight[0].tolist()
