"""Caps on what one model holds. docs/model.md says what happens past each."""

MAX_CLASSES = 1_000
MAX_FEATURES = 100_000
MAX_VALUES = 100_000  # of one categorical feature
MAX_WORDS = 1_000_000  # of one text feature
MAX_PAIR_COUNTS = 1 << 24  # of one model with arcs: 128 MiB
LONGEST_NAME = 1_000  # characters in a label or a feature's name
LONGEST_VALUE = 200  # characters kept of a category or word; a digest stands for the rest

# A weighted sum of squares of such numbers stays far below the largest double.
LARGEST_NUMBER = 1e100
LARGEST_WEIGHT = 1e50
