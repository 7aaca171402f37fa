"""The engine takes a plan, runs its variants in turns, and returns their samples."""
