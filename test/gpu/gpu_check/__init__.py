"""Checks Parasol on real GPUs. It needs Python and PyTorch alone, not even NumPy."""
