"""Converts what a variant returns to built-in types, and checks that its work is done."""
