"""Copies of runs for TensorBoard and for Weights & Biases."""
