import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, confusion_matrix, jaccard_score

from domainshift.data import IGNORED, Domain, Scenes, Source
from domainshift.errors import UserError


def scenes_of(labels, names="abcd"):
    labels = np.array(labels, np.uint8)
    return Scenes(
        name="streets",
        values=np.zeros((*labels.shape, 3), np.uint8),
        title="",
        note="",
        classes=len(names),
        class_names=tuple(names),
        labels=labels,
    )


@given(st.integers(0, 2**32), st.integers(2, 255), st.integers(1, 4), st.sampled_from("Bil"))
def test_scores_agree_with_scikit_learn(seed, classes, count, dtype):
    random, shape = np.random.default_rng(seed), (count, 9, 13)
    truth = random.choice(random.integers(classes, size=6), shape)
    predicted = np.where(random.random(shape) < 0.6, truth, random.integers(classes, size=shape))
    kept = random.random(shape) < 0.8
    target = scenes_of(np.where(kept, truth, IGNORED), [str(c) for c in range(classes)]).as_target()
    maps, pixels = predicted.astype(dtype), (truth[kept], predicted[kept])
    present = np.unique(truth[kept])

    assert np.array_equal(target.confusion(maps), confusion_matrix(*pixels, labels=range(classes)))
    assert target.score(maps) == pytest.approx(
        jaccard_score(*pixels, labels=present, average="macro")
    )
    ious = dict(zip(present, jaccard_score(*pixels, labels=present, average=None), strict=True))
    assert target.class_iou(maps) == pytest.approx({str(c): ious.get(c) for c in range(classes)})
    assert target.accuracy(maps) == pytest.approx(accuracy_score(*pixels))


def test_an_absent_class_is_left_out_but_predicting_it_costs():
    target = scenes_of([[[0, 0, 1, 1, IGNORED]]]).as_target()
    predicted = np.array([[[0, 2, 1, 1, 1]]])
    assert target.class_iou(predicted) == {"a": 0.5, "b": 1.0, "c": None, "d": None}
    assert target.score(predicted) == 0.75


def test_pixels_are_pooled_over_images():
    target = scenes_of([[[0, 0, 0, 0]], [[0, IGNORED, IGNORED, IGNORED]]]).as_target()
    assert target.score(np.array([[[0, 0, 0, 0]], [[1, 1, 1, 1]]])) == 0.8


def test_a_model_may_have_more_classes_than_the_set():
    target = scenes_of([[[0, 1, 1]]], "ab").as_target()
    assert target.confusion([[[0, 1, 2]]]).tolist() == [[1, 0, 0], [0, 1, 1], [0, 0, 0]]
    assert target.class_iou([[[0, 1, 2]]]) == {"a": 1.0, "b": 0.5}


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (np.zeros((1, 1, 2, 4), int), r"shape \(1, 1, 2, 4\).*argmax"),
        (np.zeros((1, 1, 2)), "float64 predictions"),
        ([[[0, -1]]], "from -1 to 0"),
        ([[[0, IGNORED]]], "from 0 to 255"),
    ],
)
def test_predictions_must_be_class_maps(predicted, message):
    with pytest.raises(UserError, match=f"streets: .*{message}"):
        scenes_of([[[0, 1]]]).as_target().score(predicted)


def test_ignored_pixels_need_no_class():
    target = scenes_of([[[IGNORED, IGNORED]], [[2, IGNORED]]]).as_target()
    target.require_classes(3)
    with pytest.raises(UserError, match="up to 2, but the model has 2 classes"):
        target.require_classes(2)


def test_a_target_lends_only_copies_of_its_masks():
    target = scenes_of([[[0, 1]], [[2, IGNORED]]]).as_target()
    target.masks(slice(None))[:] = 0
    assert target.masks([1]).tolist() == [[[2, IGNORED]]]
    assert not hasattr(target, "labels")
    assert type(target.unlabelled) is Domain


def test_the_fingerprint_covers_every_mask():
    scenes = scenes_of([[[0, 1]], [[2, 3]]])
    plain = Source(
        name="", values=scenes.values, title="", note="", classes=4, labels=scenes.labels
    )
    assert scenes.fingerprint == scenes.as_target().fingerprint == plain.fingerprint
    assert scenes != scenes_of([[[0, 1]], [[2, 2]]])
