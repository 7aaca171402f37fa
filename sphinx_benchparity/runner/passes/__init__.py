"""The passes of one case. Each runs trials in turns, and returns what it found."""
