from effects import run  # noqa: F401


def large(device):
    return range(10_000)


def small(device):
    return range(50)


def step(data):
    state = 0
    for _ in data:
        state = (state + 7) & 127
    return data


def read(data):
    pass


def allocate(size, device):
    return b"x" * size
