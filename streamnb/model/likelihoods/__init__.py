"""The kinds of feature, and the schema that chooses among them."""
