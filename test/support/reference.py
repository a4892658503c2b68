"""Independent versions of the maths, in NumPy and PyTorch."""

import numpy as np
import torch


def beale(p):
    x, y = p[0], p[1]
    return (1.5 - x + x * y) ** 2 + (2.25 - x + x * y**2) ** 2 + (2.625 - x + x * y**3) ** 2


def beale_gradient(point):
    """By a complex step, which is exact to rounding and shares no algebra with the program."""
    return np.array([beale(point + 1e-30j * axis).imag / 1e-30 for axis in np.eye(2)])


def tridiagonal(size):
    """The matrix and the right-hand side."""
    matrix = (2 * np.eye(size) - np.eye(size, k=1) - np.eye(size, k=-1)) / 4
    return matrix, -np.eye(size)[0] / 4


def torch_mlp(weights, hidden=8):
    model = torch.nn.Sequential(
        torch.nn.Linear(16, hidden), torch.nn.ReLU(), torch.nn.Linear(hidden, 3)
    ).double()
    torch.nn.utils.vector_to_parameters(torch.tensor(weights).double(), model.parameters())
    return model


def torch_loss(model, split):
    x, y = map(torch.tensor, split)
    return torch.nn.functional.cross_entropy(model(x), y)


def flat(tensors):
    return torch.nn.utils.parameters_to_vector(tensors).detach().numpy()
