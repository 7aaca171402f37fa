"""The passes of one case. In each pass the variants take turns, and their samples are stored."""
