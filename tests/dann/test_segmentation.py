import keras
import numpy as np
import pytest
from pixels import LOSSES, accuracy, scenes, segmenter

import dann


@pytest.mark.parametrize("name", LOSSES)
def test_dann_on_maps_undoes_a_colour_cast(name):
    cast = np.float32([0.5, 0, 0])
    (unlabelled, _), (x, y) = scenes(seed=1), scenes(seed=2)
    scores = []
    for strength in (0, 1):
        model = dann.DANN(segmenter(), strength, domain_head=dann.domain_head(16))
        model.compile(keras.optimizers.Adam(0.01, beta_1=0.5), LOSSES[name])
        model.fit(*scenes(), target=unlabelled + cast, batch_size=4, steps_per_epoch=300, verbose=0)
        scores.append(accuracy(model.network, x + cast, y))
    assert scores[0] < 0.85 and scores[1] > scores[0] + 0.05
