"""The report: a summary table of the topics. ``table`` computes it, and ``files`` writes it."""
