"""The jobs of the fidelity table. Each module leaves its process in another state."""
