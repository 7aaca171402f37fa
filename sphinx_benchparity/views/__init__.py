"""Turn results into a format-neutral document. A view reads no file and computes no interval."""
