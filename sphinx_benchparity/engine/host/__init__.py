"""The machine that measures: its hardware, its GPUs, its load and its lock."""
