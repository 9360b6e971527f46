"""The decision stage: from a score to what is done about the record."""
