"""Utilities that any layer may import. They do not depend on files, corpora or models."""
