"""Trains a few dense layers, on the GPU if there is one."""

import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 1)).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
inputs = torch.randn(512, 64).to(device)
for _ in range(100):
    optimizer.zero_grad()
    loss = (model(inputs) - inputs[:, :1]).square().mean()
    loss.backward()
    optimizer.step()
print(f"Loss on {device}: {loss.item():.3f}")
