"""Starts an interpreter, imports a variant in it, and forks workers from it."""
