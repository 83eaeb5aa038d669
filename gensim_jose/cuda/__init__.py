"""The kernels for NVIDIA GPUs, and their launches through CuPy."""
