"""Attention as the formula reads, and as PyTorch fuses it."""

import torch
from torch.nn.functional import scaled_dot_product_attention

HEADS, HEAD_SIZE = 4, 64
LONGEST_ON_CPU = 2048


def naive(trial):
    def attention(query, key, value):
        scores = query @ key.transpose(-2, -1) / HEAD_SIZE**0.5
        return scores.softmax(dim=-1) @ value

    return trial.repeat(attention, *inputs(trial))


def fused(trial):
    return trial.repeat(scaled_dot_product_attention, *inputs(trial))


def inputs(trial):
    batch, seq, on_cpu = trial.params["batch"], trial.params["seq"], trial.device == "cpu"
    if on_cpu and seq > LONGEST_ON_CPU:
        trial.skip("it is sized for a GPU")
    dtype = torch.float32 if on_cpu else torch.float16
    trial.note(dtype=dtype)
    trial.count(flop=4 * batch * HEADS * seq * seq * HEAD_SIZE)  # Two matrix products.
    return torch.randn(3, batch, HEADS, seq, HEAD_SIZE, dtype=dtype, device=trial.device)
