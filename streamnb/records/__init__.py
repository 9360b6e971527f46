"""Records: their fields, spellings, times and labels, and batches of them."""
