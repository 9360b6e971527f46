"""The state file: its format, its migrations, and the keyed store."""
