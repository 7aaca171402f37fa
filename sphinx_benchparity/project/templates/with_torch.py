import torch
from effects import run  # noqa: F401


def large(device):
    return torch.ones(2**21 if device == "cpu" else 2**26, device=device)


def small(device):
    return torch.ones(16, device=device)


def step(data):
    return data.add_(1)


def read(data):
    data[0].item()


def allocate(size, device):
    return torch.ones(size, dtype=torch.uint8, device=device)
