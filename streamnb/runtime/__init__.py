"""A run's life: start, resume, checkpoint, publish, follow and erase."""
