"""Networks that keep a modern GPU busy."""

import torch
from torch import Tensor, nn


class ResNet50(nn.Module):
    """It takes bytes, so that the images are converted on the device."""

    def __init__(self, width: int) -> None:
        super().__init__()
        layers = [_convolution(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
        channels = width
        for stage, blocks in enumerate((3, 4, 6, 3)):
            inner = width * 2**stage
            for block in range(blocks):
                layers.append(_Bottleneck(channels, inner, 2 if stage and not block else 1))
                channels = 4 * inner
        self.features = nn.Sequential(*layers)
        self.head = nn.Linear(channels, 1000)

    def forward(self, pixels: Tensor) -> Tensor:
        images = (pixels / 255).contiguous(memory_format=torch.channels_last)
        return self.head(self.features(images).mean(dim=(2, 3)))


class _Bottleneck(nn.Module):
    def __init__(self, channels: int, inner: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            *(_convolution(channels, inner, 1), nn.ReLU()),
            *(_convolution(inner, inner, 3, stride), nn.ReLU()),
            _convolution(inner, 4 * inner, 1),
        )
        same_shape = channels == 4 * inner
        self.shortcut = (
            nn.Identity() if same_shape else _convolution(channels, 4 * inner, 1, stride)
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.residual(features) + self.shortcut(features))


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class GPT(nn.Module):
    def __init__(self, layers: int, width: int, words: int, length: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, width)
        nn.init.normal_(self.words.weight, std=0.02)
        self.positions = nn.Parameter(torch.zeros(length, width))
        self.blocks = nn.Sequential(*(_Block(width) for _ in range(layers)), nn.LayerNorm(width))

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.blocks(self.words(tokens) + self.positions)
        return nn.functional.linear(hidden, self.words.weight)


class _Block(nn.Module):
    HEAD_WIDTH = 64

    def __init__(self, width: int) -> None:
        super().__init__()
        self.split = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.join = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, hidden: Tensor) -> Tensor:
        heads = self.split(hidden).unflatten(2, (3, -1, self.HEAD_WIDTH))
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        hidden = hidden + self.join(attended.transpose(1, 2).flatten(2))
        return hidden + self.mlp(hidden)
