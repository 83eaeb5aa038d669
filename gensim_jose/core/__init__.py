"""Small parts that know nothing of files, corpora or models, and that every layer may use."""
