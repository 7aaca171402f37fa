"""`benchparity compare`: time the working tree against another commit, and judge the samples."""
