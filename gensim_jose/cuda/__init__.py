"""Training and inference on an NVIDIA GPU. All but ``launch`` need CuPy."""
