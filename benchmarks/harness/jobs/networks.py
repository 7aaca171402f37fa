"""Jobs in torch."""

import torch
from torch.utils.data import DataLoader, TensorDataset

DATA = TensorDataset(torch.ones(1024, 64), torch.ones(1024, 1))
NETWORK = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(20)))


def infers(trial):
    with torch.no_grad():
        for _ in range(50):
            NETWORK(DATA.tensors[0][:32])


def differentiates(trial):
    for _ in range(20):
        NETWORK(DATA.tensors[0][:32]).sum().backward()


def loads_in_a_worker(trial):
    for _ in DataLoader(DATA, batch_size=64, num_workers=1):
        pass
