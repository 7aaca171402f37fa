"""Record files: reading, writing and listing them."""
