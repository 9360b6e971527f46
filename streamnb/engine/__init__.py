"""The event rule, late labels, checkpoints and running metrics."""
