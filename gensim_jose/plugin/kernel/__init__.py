"""The compiled inner loops: Cython iterates over the tokens, and C does the vector arithmetic."""
