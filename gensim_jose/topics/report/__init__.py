"""A table of the topics for a presentation, and its files."""
