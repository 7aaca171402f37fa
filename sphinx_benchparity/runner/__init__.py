"""Measure benchmarks with the engine, find what each case depends on, and make the records."""
