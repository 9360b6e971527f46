"""Features that depend on one another."""
