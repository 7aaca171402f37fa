"""Plots as plain data, which `render` draws. `kinds` lists them."""
