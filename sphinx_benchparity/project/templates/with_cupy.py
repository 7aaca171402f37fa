import cupy
from effects import run  # noqa: F401

needs_a_gpu = True


def large(device):
    return cupy.ones(2**26, "float32")


def small(device):
    return cupy.ones(16, "float32")


def step(data):
    data += 1
    return data


def read(data):
    data[0].item()


def allocate(size, device):
    return cupy.ones(size, "uint8")
