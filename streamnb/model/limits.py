"""Caps on what one model holds. docs/reference/model.md says what happens past each."""

MAX_CLASSES = 1_000
MAX_FEATURES = 100_000
MAX_MODEL_BYTES = 2 << 30  # as ModelContext estimates them
WIDE_FEATURES = 10_000  # past this there is a warning, and a blend's later members take no more
BINNED_FEATURES = 1_000  # past this a dependence no longer turns new numbers into histograms
MAX_VALUES = 100_000  # of one categorical feature
MAX_WORDS = 1_000_000  # of one text feature
MAX_PAIR_COUNTS = 1 << 24  # of one model with arcs: 128 MiB
