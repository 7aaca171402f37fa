"""Stands in for cuDNN's convolutions. Without it, torch launches kernels for every image apart."""

import math
import warnings

import torch

CYCLES_PER_OPERATION = 1.98e9 / 100e12  # An H100's deterministic kernels, at a guess.


def launch(output, weight):
    operations = 2 * output.numel() * math.prod(weight.shape[1:])
    torch.cuda._sleep(int(operations * CYCLES_PER_OPERATION))


def forward(images, weight, bias, stride, padding, dilation, transposed, *_):
    assert not transposed, "the stub has no transposed convolution"
    geometry = zip(images.shape[2:], weight.shape[2:], stride, padding, dilation, strict=True)
    sides = [(side + 2 * p - d * (size - 1) - 1) // s + 1 for side, size, s, p, d in geometry]
    output = images.new_empty([len(images), len(weight), *sides])
    launch(output, weight)
    return output


def backward(gradient, images, weight, *options):
    shapes, wanted = (images.shape, weight.shape, weight.shape[:1]), options[-1]
    for _ in range(sum(wanted[:2])):
        launch(gradient, weight)
    return tuple(weight.new_empty(s) if w else None for s, w in zip(shapes, wanted, strict=True))


library = torch.library.Library("aten", "IMPL")
with warnings.catch_warnings(action="ignore"):  # That these replace torch's own.
    library.impl("convolution", forward, "CUDA")
    library.impl("convolution_backward", backward, "CUDA")
