"""What the commands `check`, `doctor` and `run` print."""
