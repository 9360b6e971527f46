"""The stages, run side by side over the partitions of a table. backfill.py gives the order."""
