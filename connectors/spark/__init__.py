"""Learning and scoring on Spark."""
