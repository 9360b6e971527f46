"""What a replay shows: exact measures, their uncertainty, the features, and the report."""
