"""Exact ID3, C4.5 and CART decision trees, on CPU and NVIDIA GPUs."""
