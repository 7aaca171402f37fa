"""Build tables of results: long, wide, a scorecard of benchmarks, and scaling over ranks."""
