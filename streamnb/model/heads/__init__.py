"""What learns from the errors of the counts."""
