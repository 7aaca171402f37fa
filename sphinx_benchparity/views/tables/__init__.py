"""Tables of results: long, wide, a scorecard of several benchmarks, and scaling over ranks."""
