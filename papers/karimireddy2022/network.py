"""The paper's network, which is that of an early version of PyTorch's MNIST example."""

from pathlib import Path

import torch
from torch import nn

import parasol


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 32, 3),
            nn.ReLU(),
            nn.Conv2d(32, 64, 3),
            nn.MaxPool2d(2),
            nn.Dropout2d(0.25),
        )
        self.classes = nn.Sequential(
            nn.Flatten(), nn.Linear(64 * 12 * 12, 128), nn.ReLU(), nn.Dropout(), nn.Linear(128, 10)
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.classes(self.features(images.reshape(-1, 1, 28, 28)))
        return scores


def save(path: Path) -> None:
    torch.manual_seed(0)
    parasol.save_model(Network(), path, torch.zeros(2, 1, 28, 28))
