"""Plain typed data: the declaration, the record, units and errors."""
