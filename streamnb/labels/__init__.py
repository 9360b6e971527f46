"""The labels stage: waiting records, the join, and when each label is used."""
