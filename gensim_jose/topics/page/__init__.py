"""A page on which to explore topics: one file, which fetches nothing."""
