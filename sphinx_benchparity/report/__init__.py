"""What to show, independent of where: rows, sentences, tables, charts and notices."""
