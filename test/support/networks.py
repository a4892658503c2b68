"""The built-in models, and some that users write, in plain torch.nn."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as f

from parasol import torchscript
from support.cli import parasol


def conv(inputs, outputs, stride=1, bias=True):
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=bias)


def mlp(inputs, hidden, outputs):
    return nn.Sequential(
        nn.Flatten(), nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


def cnn():
    """cnn:4,6,10 for 3 x 8 x 8."""
    stages = [conv(3, 4), nn.ReLU(), nn.MaxPool2d(2), conv(4, 6), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*stages, *mlp(24, 10, 3))


class BasicBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.stride = outputs // inputs
        self.body = nn.Sequential(
            conv(inputs, outputs, self.stride, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            conv(outputs, outputs, bias=False),
            nn.BatchNorm2d(outputs),
        )

    def forward(self, x):
        skip = x[..., :: self.stride, :: self.stride]
        return f.relu(self.body(x) + torch.cat([skip, 0 * skip][: self.stride], 1))


def resnet20(width=4):
    widths = [width] * 4 + [2 * width] * 3 + [4 * width] * 3
    stem = [conv(3, width, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4 * width, 3)]
    return nn.Sequential(*stem, *map(BasicBlock, widths, widths[1:]), *head)


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def edsr():
    """edsr:2,6 for three colours, twice as large."""
    blocks = [Residual(conv(6, 6), nn.ReLU(), conv(6, 6)) for _ in range(2)]
    return nn.Sequential(conv(3, 6), Residual(*blocks, conv(6, 6)), conv(6, 12), nn.PixelShuffle(2))


class Lstm(nn.Module):
    """lstm:12,2,5 for bytes."""

    def __init__(self, dropout=0.0):
        super().__init__()
        self.embedding = nn.Embedding(256, 5)
        self.lstm = nn.LSTM(5, 12, 2, batch_first=True, dropout=dropout)
        self.head = nn.Linear(12, 256)

    def forward(self, x):
        return self.head(self.lstm(self.embedding(x))[0])


class AttentionBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(8)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.rest = Residual(nn.LayerNorm(8), nn.Linear(8, 32), nn.GELU(), nn.Linear(32, 8))

    def forward(self, x):
        y = self.norm(x)
        future = torch.ones(x.size(1), x.size(1), dtype=torch.bool).triu(1)
        return self.rest(x + self.attention(y, y, y, attn_mask=future)[0])


class Transformer(nn.Module):
    """transformer:8,2,2 for 10 bytes."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(256, 8)
        self.position = nn.Embedding(10, 8)
        blocks = [AttentionBlock(), AttentionBlock()]
        self.rest = nn.Sequential(*blocks, nn.LayerNorm(8), nn.Linear(8, 256))

    def forward(self, x):
        return self.rest(self.embedding(x) + self.position(torch.arange(x.size(1))))


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(6, 8)
        self.words = nn.Embedding(4, 8)
        self.kind = nn.Linear(8, 3)
        self.size = nn.Linear(8, 1)

    def forward(self, word, numbers):
        hidden = torch.tanh(self.body(numbers) + self.words(word))
        return self.size(hidden), self.kind(hidden)


def two_head_arrays(count=24):
    random = np.random.default_rng(0)
    arrays = {}
    for split in ("train", "test"):
        arrays[f"x_{split}.numbers"] = random.normal(size=(count, 6)).astype(np.float32)
        arrays[f"x_{split}.word"] = random.integers(0, 4, count)
        arrays[f"y_{split}.kind"] = random.integers(0, 3, count)
        arrays[f"y_{split}.size"] = random.normal(size=count).astype(np.float32)
    return arrays


def blobs(count=60, shape=(6,), seed=0):
    """Three classes that can be learned, as float32."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(3, *shape))
    arrays = {}
    for split in ("train", "test"):
        y = random.permutation(count) % 3
        arrays[f"x_{split}"] = (centres[y] + random.normal(size=(count, *shape))).astype(np.float32)
        arrays[f"y_{split}"] = y
    return arrays


def set_weights(module, flat):
    trained = [p for p in module.parameters() if p.requires_grad]
    assert sum(p.numel() for p in trained) == len(flat)
    nn.utils.vector_to_parameters(torch.tensor(flat), trained)
    return module


def accuracy(logits, labels):
    return (logits.argmax(1).numpy() == labels).mean()


def exported(run):
    path = run.path.with_suffix(".pt")
    parasol("export", run.path, "--force --out", path)
    return torchscript.load(path)
