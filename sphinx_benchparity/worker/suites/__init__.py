"""Running a project's pytest benchmarks as variants. Only this package imports pytest."""
