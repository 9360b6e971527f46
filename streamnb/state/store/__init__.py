"""The parts of the keyed store: entries, their log, their index and their timers."""
