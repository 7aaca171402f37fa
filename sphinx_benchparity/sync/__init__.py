"""Results in Markdown files that no Sphinx builds, like a README: `benchparity sync`."""
