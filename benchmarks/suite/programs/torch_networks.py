"""The product's classifiers in PyTorch. Each gives its features and its logits."""

import itertools

import torch
from torch import nn

from suite.inputs import DIGIT_CLASSES


class Classifier(nn.Module):
    def __init__(self, features: list[nn.Module], width: int, *hidden: nn.Module) -> None:
        super().__init__()
        self.features, self.width = nn.Sequential(*features), width
        inputs = next((m.out_features for m in hidden[::-1] if isinstance(m, nn.Linear)), width)
        self.head = nn.Sequential(*hidden, nn.Linear(inputs, DIGIT_CLASSES))

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.features(x)
        return features, self.head(features)


class Residual(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        steps = [*_separable(channels, width), nn.ReLU(True), *_separable(width, width)]
        self.body, self.skip = nn.Sequential(*steps), nn.Conv2d(channels, width, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x).add_(self.skip(x))


def digits(tuned: bool, dropout: float = 0.0) -> Classifier:
    steps = [nn.Conv2d(3, 64, 5), *_pooling(tuned), nn.Conv2d(64, 128, 5), *_pooling(tuned)]
    steps.append(nn.Flatten())
    for inputs in (3200, 1024):
        steps += [*_dense(inputs, 1024), *([nn.Dropout(dropout)] if dropout else [])]
    return Classifier(steps, 1024)


def mnist(tuned: bool) -> Classifier:
    steps: list[nn.Module] = [nn.GroupNorm(1, 3, affine=False)]
    steps += [nn.Conv2d(3, 32, 5), *_pooling(tuned), nn.Conv2d(32, 48, 5), *_pooling(tuned)]
    return Classifier([*steps, nn.Flatten()], 1200, *_dense(1200, 100), *_dense(100, 100))


def separable(tuned: bool) -> Classifier:
    steps: list[nn.Module] = [nn.Conv2d(3, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16)]
    steps += [*_pooling(tuned), Residual(16, 32), *_pooling(tuned), Residual(32, 64)]
    return Classifier([*steps, nn.ReLU(True), nn.AdaptiveAvgPool2d(1), nn.Flatten()], 64)


def light(tuned: bool) -> Classifier:
    return Classifier([nn.Conv2d(3, 8, 4, 4), nn.ReLU(True), nn.Flatten(), *_dense(512, 32)], 32)


def compact(tuned: bool) -> Classifier:
    def block(channels: int, width: int, padding: int = 0) -> list[nn.Module]:
        convolution = nn.Conv2d(channels, width, 3, padding=padding, bias=False)
        return [convolution, nn.BatchNorm2d(width), nn.ReLU(True)]

    steps = [nn.Conv2d(3, 32, 5, padding=2), *_pooling(tuned), *block(32, 64), *block(64, 64)]
    steps += [nn.MaxPool2d(2), *block(64, 128, 1), *block(128, 128), nn.Flatten()]
    return Classifier([*steps, *_dense(2048, 256)], 256)


def domain_head(*widths: int) -> nn.Sequential:
    hidden = (layer for pair in itertools.pairwise(widths) for layer in _dense(*pair))
    return nn.Sequential(*hidden, nn.Linear(widths[-1], 1))


def _pooling(tuned: bool) -> list[nn.Module]:
    return [nn.MaxPool2d(2), nn.ReLU()] if tuned else [nn.ReLU(), nn.MaxPool2d(2)]


def _dense(inputs: int, units: int) -> list[nn.Module]:
    return [nn.Linear(inputs, units), nn.ReLU(True)]


def _separable(channels: int, width: int) -> list[nn.Module]:
    each_channel = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
    return [each_channel, nn.Conv2d(channels, width, 1, bias=False), nn.BatchNorm2d(width)]
