"""Comparing the outputs of variants with the baseline's."""
