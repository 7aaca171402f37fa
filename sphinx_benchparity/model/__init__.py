"""Plain typed data that every layer shares: the record, metrics, caveats, units and errors."""
