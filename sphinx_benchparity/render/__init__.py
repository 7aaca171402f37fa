"""A document as Markdown, rows as CSV or JSON, and a chart as an image."""
