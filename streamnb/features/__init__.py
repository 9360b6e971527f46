"""The features stage: operators that add to a record what is known at its time."""
