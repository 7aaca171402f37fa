"""Record files, and whether they still describe the checkout."""
