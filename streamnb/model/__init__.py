"""Statistics and posteriors. Private: import the public names from `streamnb`."""
