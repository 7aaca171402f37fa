import sys

import effects
import jax

needs_a_gpu = False
step = jax.jit(lambda square: square @ square / len(square))


def run(trial):
    return effects.run(sys.modules[__name__], trial)


def large(device):
    side = 384 if device == "cpu" else 4096  # On a CPU, JAX queues only work that is large enough.
    return jax.numpy.ones((side, side))


def small(device):
    return jax.numpy.ones((4, 4))


def read(data):
    data.block_until_ready()


def allocate(size, device):
    return jax.numpy.ones(size, "uint8")
