project = "sphinx-benchparity"
copyright = "the sphinx-benchparity authors"
extensions = ["myst_parser", "sphinx_benchparity"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = project
myst_heading_anchors = 3
# These pages report on other people's software, and publish a result that is over its budget too.
suppress_warnings = ["benchparity.budget"]
