"""Render a document as Markdown, HTML or text, rows as CSV or JSON, and a chart as an image."""
