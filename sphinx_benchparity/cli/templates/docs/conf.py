project = "My project"
copyright = "The authors"
extensions = ["sphinx_benchparity"]
exclude_patterns = ["_build"]
