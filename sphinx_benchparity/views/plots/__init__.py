"""Describe plots as plain data, which `render` draws. `catalogue` lists the kinds."""
