"""MNIST → MNIST-M's training in skada, with the product's layers, batch and Adam."""

from functools import partial
from typing import Any

import numpy as np
import torch
from skada.deep import DANN
from skada.deep.modules import GradientReversalLayer
from torch import nn

from domainshift import recipes
from suite.inputs import Images
from suite.programs import torch_networks
from suite.worker import Turn

SOURCE, TARGET, NO_LABEL = 1, -2, -1


class Network(nn.Module):
    def __init__(self, network: torch_networks.Classifier) -> None:
        super().__init__()
        self.features, self.head = network.features, network.head

    def forward(self, x: torch.Tensor, sample_weight: Any = None) -> torch.Tensor:
        return self.head(self.features(x))


class DomainHead(nn.Module):
    def __init__(self, width: int, units: int) -> None:
        super().__init__()
        self.layers = torch_networks.domain_head(width, units)

    def forward(self, x: torch.Tensor, sample_weight: Any = None) -> torch.Tensor:
        return self.layers(GradientReversalLayer.apply(x, 1.0)).sigmoid().flatten()


def fit(recipe: recipes.DANN, source: Images, target: Images) -> Turn:
    """One pass over the data."""
    network = torch_networks.mnist(tuned=False)
    model = DANN(
        Network(network),
        "features",
        domain_classifier=DomainHead(network.width, *recipe.domain_units),
        batch_size=recipe.batch_size,
        max_epochs=1,
        optimizer=torch.optim.Adam,
        optimizer__betas=(0.5, 0.999),
        lr=recipe.learning_rate,
        train_split=None,
        warm_start=True,
        verbose=0,
    )
    x, y = source.arrays()
    both = np.ascontiguousarray(np.concatenate([x, target.arrays()[0]]).transpose(0, 3, 1, 2))
    labels = np.concatenate([y, np.full(target.count, NO_LABEL)]).astype("int64")
    domains = np.repeat([SOURCE, TARGET], [source.count, target.count])
    first = np.r_[: recipe.batch_size, -recipe.batch_size : 0]
    model.fit(both[first], labels[first], sample_domain=domains[first])
    return partial(model.fit, both, labels, sample_domain=domains)
