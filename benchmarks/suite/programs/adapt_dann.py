"""MNIST → MNIST-M's training in ADAPT, with the product's layers, batch and Adam."""

from functools import partial

import keras
import numpy as np
from adapt.feature_based import DANN

from domainshift import recipes
from domainshift.networks import adaptation
from feature_model import Split
from suite.inputs import DIGIT_CLASSES, Images
from suite.worker import Turn


def fit(recipe: recipes.DANN, source: Images, target: Images) -> Turn:
    """One pass over the data."""
    split = Split(adaptation.mnist(), at=adaptation.FEATURES)
    hidden = [keras.layers.Dense(units, "relu") for units in recipe.domain_units]
    model = DANN(
        split.features,
        split.head,
        keras.Sequential([*hidden, keras.layers.Dense(1, "sigmoid")]),
        loss=keras.losses.CategoricalCrossentropy(from_logits=True),
        optimizer=keras.optimizers.Adam(recipe.learning_rate, beta_1=0.5),
        copy=False,
    )
    x, y = source.arrays()
    arrays = x, np.eye(DIGIT_CLASSES, dtype="float32")[y], target.arrays()[0]
    train = partial(model.fit, batch_size=recipe.batch_size, verbose=0)
    train(*(each[: 4 * recipe.batch_size] for each in arrays))
    return partial(train, *arrays)
