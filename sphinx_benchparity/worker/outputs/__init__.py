"""What a variant returns: its plain form, and whether the work behind it is done."""
