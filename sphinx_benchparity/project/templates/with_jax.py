import jax
from effects import run  # noqa: F401

step = jax.jit(lambda square: square @ square / len(square))


def large(device):
    side = 384 if device == "cpu" else 4096  # On a CPU, JAX queues only work that is large enough.
    return jax.numpy.ones((side, side))


def small(device):
    return jax.numpy.ones((4, 4))


def read(data):
    data.block_until_ready()


def allocate(size, device):
    return jax.numpy.ones(size, "uint8")
