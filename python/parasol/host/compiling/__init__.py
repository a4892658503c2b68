"""Task(compile=True): one graph for the forward pass, the loss and the backward pass."""
