"""The models of the benchmarks. As a program, it saves one as TorchScript: NAME FILE."""

import itertools
import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.jit._script import script


def mlp(widths: list[int]) -> nn.Module:
    """The twin of Parasol's built-in."""
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in itertools.pairwise(widths):
        linear = nn.Linear(inputs, outputs)
        nn.init.xavier_uniform_(linear.weight)
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def cnn() -> nn.Module:
    """For 28 by 28 pixels, with 207,000 weights."""
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


class Transformer(nn.Module):
    """For 28 by 28 pixels, as 16 patches, with 105,000 weights."""

    def __init__(self, width: int = 64, layers: int = 2, heads: int = 4) -> None:
        super().__init__()
        self.embedding = nn.Linear(7 * 7, width)
        self.positions = nn.Parameter(0.02 * torch.randn(16, width))
        blocks = (
            nn.TransformerEncoderLayer(
                width, heads, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(width))
        self.head = nn.Linear(width, 10)

    def forward(self, x: Tensor) -> Tensor:
        patches = x.reshape(-1, 4, 7, 4, 7).transpose(2, 3).reshape(-1, 16, 7 * 7)
        logits: Tensor = self.head(self.blocks(self.embedding(patches) + self.positions).mean(1))
        return logits


SCRIPTED: dict[str, Callable[[], nn.Module]] = {"cnn": cnn, "transformer": Transformer}

if __name__ == "__main__":
    torch.manual_seed(0)
    script(SCRIPTED[sys.argv[1]]()).save(sys.argv[2])  # type: ignore[no-untyped-call]
