"""Build what the commands `check`, `doctor` and `run` print."""
