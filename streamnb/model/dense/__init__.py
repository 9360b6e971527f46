"""The corrected model in its usual state, on plain arrays and without the GIL."""
