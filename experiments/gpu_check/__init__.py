"""Checks Parasol on real cards. It needs Python and PyTorch alone, not even NumPy."""
