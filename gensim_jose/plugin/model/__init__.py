"""What a model is made of: its settings, keys, matrices and the tables that follow from them."""
