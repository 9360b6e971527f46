"""Rows of numbers, tables of counts, and what all parts of a model share."""
