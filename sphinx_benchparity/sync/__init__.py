"""Results in Markdown files that Sphinx does not build, like a README: `benchparity sync`."""
