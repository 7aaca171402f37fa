"""Build the tables of results. The module `long` lists variants down, and `scorecard` across."""
