"""The product's FCN in PyTorch. It gives its features and its logits."""

import torch
from torch import nn
from torch.nn import functional

BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}
WIDTH = 64


def normalised(channels: int, filters: int, size: int, stride: int) -> list[nn.Module]:
    convolution = nn.Conv2d(channels, filters, size, stride, size // 2, bias=False)
    return [convolution, nn.BatchNorm2d(filters).requires_grad_(False)]


class Block(nn.Module):
    def __init__(self, channels: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        plan = [(channels, width, 3, stride), (width, width, 3, 1)]
        if bottleneck:
            plan = [(channels, width, 1, 1), (width, width, 3, stride), (width, 4 * width, 1, 1)]
        steps = [step for each in plan for step in (*normalised(*each), nn.ReLU(inplace=True))]
        self.body, self.filters = nn.Sequential(*steps[:-1]), plan[-1][1]
        reshaped = stride > 1 or channels != self.filters
        self.skip = nn.Sequential(*normalised(channels, self.filters, 1, stride) * reshaped)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x).add_(self.skip(x)).relu_()


class FCN(nn.Module):
    def __init__(self, classes: int, backbone: str) -> None:
        super().__init__()
        self.stem = nn.Sequential(*normalised(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1))
        self.stages, self.skips, channels = nn.ModuleList(), nn.ModuleList(), 64
        for stage, count in enumerate(BLOCKS[backbone]):
            blocks = []
            for index in range(count):
                stride = 2 if stage and not index else 1
                blocks.append(Block(channels, 64 * 2**stage, stride, backbone == "resnet50"))
                channels = blocks[-1].filters
            self.stages.append(nn.Sequential(*blocks))
            self.skips.append(nn.Conv2d(channels, WIDTH, 1))
        self.features = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.head = nn.Conv2d(WIDTH, classes, 1)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, skips = self.stem((x - 0.45) / 0.225), []
        for stage, skip in zip(self.stages, self.skips, strict=True):
            x = stage(x)
            skips.append(skip(x))
        x = skips.pop()
        while skips:
            x = skips.pop() + functional.interpolate(x, scale_factor=2, mode="bilinear")
        features = self.features(x).relu_()
        logits = functional.interpolate(
            self.head(features).float(), scale_factor=4, mode="bilinear"
        )
        return features, logits
