"""Training and inference on an NVIDIA GPU. Only ``device`` and its users import CuPy."""
