extensions = ["sphinx_benchparity"]
project = "Golden"
show_warning_types = True
