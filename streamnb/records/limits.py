"""Limits on one record. The manual and docs/reference/model.md say what happens past each."""

MAX_RECORD_BYTES = 1 << 20
MAX_DEPTH = 32
LONGEST_NAME = 1_000  # characters in a label, an id or a feature's name
LONGEST_VALUE = 200  # characters kept of a category or word; a digest stands for the rest

# A weighted sum of squares of such numbers stays far below the largest double.
LARGEST_NUMBER = 1e100
LARGEST_WEIGHT = 1e50

# Text that means no value, unless --missing says otherwise.
MISSING = ("NA", "N/A", "n/a", "#N/A", "?", "null", "NULL", "NaN", "nan", "\\N")
