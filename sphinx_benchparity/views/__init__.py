"""Results as a neutral document. A view reads no file and computes no interval."""
