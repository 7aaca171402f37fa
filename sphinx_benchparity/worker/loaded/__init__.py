"""Notes which files a variant loads and reads, since its result depends on them."""
