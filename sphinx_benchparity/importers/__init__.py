"""Read timings that other tools made. A file's format is recognised by its content."""
