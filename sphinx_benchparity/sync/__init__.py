"""Keep results current in Markdown files that Sphinx does not build, for `benchparity sync`."""
