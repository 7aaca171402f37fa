"""Gives a worker the functions of `measure`, with the state that their caller has."""
