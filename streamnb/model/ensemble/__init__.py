"""The compiled part of a blend."""
