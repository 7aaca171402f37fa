"""Finding, reading and checking the TOML file that declares the benchmarks."""
