"""The compiled inner loops: Cython that walks over the tokens, and C for the arithmetic."""
