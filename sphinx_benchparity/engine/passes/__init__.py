"""The passes of one case. Each interleaves the variants' trials, and adds to the case's tally."""
