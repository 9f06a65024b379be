"""Methods that were saved in format 1, around a network of 14 made-up weights."""

from operator import attrgetter
from pathlib import Path

import keras
import numpy as np
import pytest

import ada
import dann

STORED = Path(__file__).parent / "methods_v1"


@pytest.mark.parametrize(
    ("name", "kind", "setting", "value"),
    [
        ("ada", ada.ADA, "objective.gamma", 0.25),
        ("generalize", ada.Generalize, "consistency", 0.25),
        ("ensemble", ada.Ensemble, "rule", "softmax"),
        ("dann", dann.DANN, "strength.peak", 0.25),
        ("adda", dann.ADDA, "optimizer.beta_1", 0.5),
        ("adapt", dann.Adapt, "confusion", 0.25),
    ],
)
def test_a_stored_method_opens_whole(name, kind, setting, value):
    model = keras.saving.load_model(STORED / f"{name}.keras")
    assert (type(model), attrgetter(setting)(model)) == (kind, value)
    assert model.predict(np.ones((1, 8, 8, 3)), verbose=0).tolist() == [[8.5, 11.5]]
