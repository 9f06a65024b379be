import numpy as np
import pytest

from domainshift.data.sample_scenes import make_scenes
from domainshift.errors import UserError


def test_a_seed_fixes_the_streets_and_the_light_changes_only_the_pixels():
    day, fog = make_scenes(8, "day", seed=0), make_scenes(8, "fog", seed=0)
    assert day == make_scenes(8, "day", seed=0) != make_scenes(8, "day", seed=1)
    np.testing.assert_array_equal(day.labels, fog.labels)
    assert fog.values.mean() == pytest.approx(0.6 * day.values.mean() + 80, abs=0.5)


def test_masks_name_what_the_pixels_show():
    scenes = make_scenes(16, "day", seed=0, size=(24, 40))
    assert (scenes.values.shape, scenes.labels.shape) == ((16, 24, 40, 3), (16, 24, 40))
    assert scenes.note == "stand-in for street scenes"
    strongest = {
        name: "rgb"[scenes.values[scenes.labels == label].mean(0).argmax()]
        for label, name in enumerate(scenes.class_names)
    }
    assert strongest == {"sky": "b", "building": "r", "road": "b", "tree": "g", "car": "b"}
    assert {scenes.class_names[label] for label in scenes.labels[:, 0].flat} == {"sky"}
    assert scenes.as_target().score(scenes.labels) == 1


@pytest.mark.parametrize(
    ("count", "light", "message"), [(1, "noon", "expected one of .*'fog'"), (0, "day", "count=0")]
)
def test_mistakes_are_named(count, light, message):
    with pytest.raises(UserError, match=message):
        make_scenes(count, light, seed=0)
