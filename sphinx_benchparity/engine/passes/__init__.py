"""The passes of one case. Each interleaves the variants' trials, and returns what it found."""
