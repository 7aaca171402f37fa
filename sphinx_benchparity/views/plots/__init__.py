"""Plots as plain data, which `render` draws. `catalogue` lists them."""
