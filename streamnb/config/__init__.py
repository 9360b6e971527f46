"""The settings: declared once, and parsed from flags, keywords and files."""
