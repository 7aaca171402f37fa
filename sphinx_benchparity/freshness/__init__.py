"""What a result depends on, and whether any of it has changed. `changes` alone decides that."""
