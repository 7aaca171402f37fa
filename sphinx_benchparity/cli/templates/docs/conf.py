project = "My project"
extensions = ["sphinx_benchparity"]
exclude_patterns = ["_build"]
