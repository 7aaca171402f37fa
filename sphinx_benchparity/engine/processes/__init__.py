"""Starting, instructing and ending the processes that run a variant."""
