"""Starting an interpreter, importing a variant in it, and forking workers from it."""
